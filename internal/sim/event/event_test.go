package event

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/sluice-xray/sluice/internal/testenv/seeded"
)

func run(t *testing.T, s *Sim) {
	t.Helper()
	if err := s.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestExactOrderIsTimeThenScheduling(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		delays := rapid.SliceOfN(rapid.IntRange(0, 6), 8, 200).Draw(r, "delays")
		s := New(false)
		var due []Time
		var fired []int
		var fire Action
		schedule := func() {
			if n := len(due); n < len(delays) {
				due = append(due, s.Now()+Time(delays[n]))
				s.At(due[n], fire, n)
			}
		}
		fire = func(i int) {
			fired = append(fired, i)
			if s.Now() != due[i] {
				r.Fatalf("event %d fired at %d, want %d", i, s.Now(), due[i])
			}
			schedule()
			schedule()
		}
		schedule()
		run(t, s)
		if s.Events() != int64(len(delays)) || !slices.IsSortedFunc(fired, func(a, b int) int { return cmp.Or(cmp.Compare(due[a], due[b]), a-b) }) {
			r.Fatalf("events due at %v fired as %v", due, fired)
		}
	})
}

func TestDurationsRoundUp(t *testing.T) {
	got := []Time{Drain(16, 256), Drain(4096, 256), Nanoseconds(0.7), Nanoseconds(16.17e3), Nanoseconds(0), Nanoseconds(1e-9), Nanoseconds(1e300)}
	if want := []Time{63, 16000, 700, 16170000, 0, 1, Horizon + 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestResourceServesInOrder(t *testing.T) {
	s := New(true)
	r := s.NewResource("link")
	var ends []string
	for i, duration := range []Time{500, 100, 200} {
		r.Use(duration, func(i int) { ends = append(ends, fmt.Sprint(i, "@", s.Now())) }, i)
	}
	run(t, s)
	s.Timeline.Frames = 1
	if x := s.Timeline.Explain(); fmt.Sprint(ends) != "[0@500 1@600 2@800]" || r.Work() != 800 || x.FloorShare != 1 || x.Floor != s.Now().Microseconds() {
		t.Errorf("ends %v, work %d, %+v", ends, r.Work(), x)
	}
}

func TestDeadlockNamesEveryWaiter(t *testing.T) {
	s := New(false)
	slots, uploads := s.NewSemaphore("a slot", 1), s.NewCounter("uploads")
	var served []int
	serve := func(i int) { served = append(served, i) }
	for i := range 7 {
		slots.Acquire(Name(fmt.Sprint("copy ", i)), serve, i)
	}
	uploads.Await(1, Name("kernel 0"), serve, 10)
	uploads.Await(2, Name("kernel 1"), serve, 11)
	for range 4 {
		s.After(1000, func(int) { slots.Release() }, 0)
	}
	s.After(1500, uploads.Add, 1)
	const want = "deadlock at 1.5 ns:\n  copy 5 waits for a slot\n  copy 6 waits for a slot\n  kernel 1 waits for 2 uploads, and there are 1"
	if err := s.Run(t.Context()); fmt.Sprint(err) != want || !slices.Equal(served, []int{0, 1, 2, 3, 4, 10}) {
		t.Errorf("served %v: %v", served, err)
	}
}

func TestEndlessRunsStop(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for want, ctx := range map[error]context.Context{errHorizon: t.Context(), context.Canceled: cancelled} {
		s := New(false)
		var again Action
		again = func(int) { s.After(Horizon/3, again, 0) }
		again(0)
		if err := s.Run(ctx); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

// circulate has jobs take turns at a semaphore and a resource, for so many rounds in all.
func circulate(jobs, rounds int) *Sim {
	s := New(false)
	slots, engine := s.NewSemaphore("a slot", jobs/2), s.NewResource("engine")
	var start, done Action
	start = func(job int) { engine.Use(Time(1+job), done, job) }
	done = func(job int) {
		slots.Release()
		rounds--
		if rounds > 0 {
			slots.Acquire(Name("job"), start, job)
		}
	}
	for job := range jobs {
		slots.Acquire(Name("job"), start, job)
	}
	_ = s.Run(context.Background())
	return s
}

func TestEventsDoNotAllocate(t *testing.T) {
	allocations := func(rounds int) float64 { return testing.AllocsPerRun(3, func() { circulate(16, rounds) }) }
	if few, many := allocations(100), allocations(10000); many > few {
		t.Errorf("%v allocations for 100 rounds, and %v for 10,000", few, many)
	}
}

func BenchmarkEvents(b *testing.B) {
	for _, jobs := range []int{16, 4096} {
		b.Run(fmt.Sprint(jobs, "_jobs"), func(b *testing.B) {
			b.ReportAllocs()
			b.ReportMetric(float64(circulate(jobs, b.N).Events())/b.Elapsed().Seconds(), "events/s")
		})
	}
}
