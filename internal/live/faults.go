package live

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// Fault is a kind of trouble that a session carries on after.
type Fault string

// The faults.
const (
	Unreachable    Fault = "unreachable"
	Disconnected   Fault = "disconnected"
	BadHeader      Fault = "bad_header"
	WrongSize      Fault = "wrong_size"
	Oversized      Fault = "oversized"
	ShapeChanged   Fault = "shape_changed"
	Misplaced      Fault = "misplaced"
	LostPort       Fault = "lost_port"
	LostEnd        Fault = "lost_end"
	BufferFull     Fault = "buffer_full"
	Failed         Fault = "failed"
	LowSpace       Fault = "low_space"
	AtRisk         Fault = "at_risk"
	StalledBrowser Fault = "stalled_browser"
)

var allFaults = []Fault{Unreachable, Disconnected, BadHeader, WrongSize, Oversized, ShapeChanged, Misplaced, LostPort, LostEnd, BufferFull, Failed, LowSpace, AtRisk, StalledBrowser}

// A kind of fault is told freeNotices times, and then once in noticePause.
const (
	freeNotices = 5
	noticePause = 5 * time.Second
	keptNotices = 50
)

// Notice is a fault in words.
type Notice struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// faultLog counts every fault, and tells as many as a person can read.
type faultLog struct {
	mutex   sync.Mutex
	tell    func(text string)
	counts  map[Fault]int64
	told    map[Fault]time.Time
	notices []Notice
}

func newFaultLog(tell func(string)) *faultLog {
	l := &faultLog{tell: tell, counts: map[Fault]int64{}, told: map[Fault]time.Time{}}
	for _, kind := range allFaults {
		l.counts[kind] = 0
	}
	return l
}

func (l *faultLog) add(kind Fault, describe func() string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.counts[kind]++
	free := l.counts[kind] <= freeNotices || kind == Failed
	if !free && time.Since(l.told[kind]) < noticePause {
		return
	}
	text := describe()
	if !free {
		text += fmt.Sprintf(" (%d such so far)", l.counts[kind])
	}
	l.told[kind] = time.Now()
	l.notices = append(l.notices[max(0, len(l.notices)+1-keptNotices):], Notice{time.Now(), text})
	l.tell(text)
}

func (l *faultLog) snapshot() (map[Fault]int64, []Notice) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return maps.Clone(l.counts), slices.Clone(l.notices)
}
