package python

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/sluice-xray/sluice/fit"
	"github.com/sluice-xray/sluice/internal/base/parallel"
)

func TestPanicsBecomeErrors(t *testing.T) {
	for name, operation := range map[string]func(*Call){
		"own goroutine": func(*Call) { panic("on purpose") },
		"copying": func(c *Call) {
			_ = parallel.Each(c, 64, func(int) error { panic("on purpose") })
		},
		"fitting": func(c *Call) {
			_, _ = fit.Each(c, 1000, func(int, *fit.Curve) { panic("on purpose") }, fit.Options{Model: fit.Pol1, Threads: 4})
		},
	} {
		Register(name, func(c *Call, _ struct{}) (any, error) {
			operation(c)
			return nil, nil
		})
		const job = -1
		Start(job, name, []byte("{}"))
		Next(job, time.Hour)
		value, _ := kept.Load(Handle(job))
		text := value.(*Call).text
		var got message
		if err := json.Unmarshal(text[:len(text)-1], &got); err != nil {
			t.Fatal(err)
		}
		if got.Error == nil || got.Error.Exception != "InternalError" || !strings.Contains(got.Error.Message, "on purpose") {
			t.Errorf("%s: got %s", name, text)
		}
		Release(job)
	}
}

func TestBlockKeepsItsBytesAsItGrows(t *testing.T) {
	b := &Block{}
	defer b.Close()
	const pieces, size = 200, 50_000
	for i := range pieces {
		piece, err := b.extend(size, 0)
		if err != nil {
			t.Fatal(err)
		}
		piece[0], piece[size-1] = byte(i), byte(i)
	}
	for i := range pieces {
		if b.memory[i*size] != byte(i) || b.memory[(i+1)*size-1] != byte(i) {
			t.Fatalf("piece %d changed", i)
		}
	}
	if _, err := b.extend(1<<50, 0); err == nil || failureOf(err).Exception != "MemoryError" {
		t.Errorf("a petabyte gave %v", err)
	}
}
