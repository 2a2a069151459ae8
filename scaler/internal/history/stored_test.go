package history

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

var day = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

// minutes returns one period for each, in which each group has one node and each workload starves by its number.
func minutes(from, to, groups, workloads int) (periods []Period) {
	for m := from; m < to; m++ {
		p := Period{From: day.Add(time.Duration(m) * time.Minute), To: day.Add(time.Duration(m+1) * time.Minute), Seconds: 60}
		for i := range groups {
			*p.Group(fmt.Sprint("group-", i)) = Group{Seconds: 60, Counts: Counts{NodeSeconds: ByCause[Amount]{Requests: 60}}}
		}
		for i := range workloads {
			p.Workload(fmt.Sprint("ns/Deployment/", i)).Starved = Amount(i)
		}
		periods = append(periods, p)
	}
	return periods
}

func mustAppend(t *testing.T, stored *corev1.ConfigMap, more []Period) (*corev1.ConfigMap, []Period) {
	t.Helper()
	next, err := Append(stored, more)
	if err != nil {
		t.Fatal(err)
	}
	periods, err := Read(next, DayOf(more[0].From))
	if err != nil {
		t.Fatal(err)
	}
	return next, periods
}

func holding(text []byte) *corev1.ConfigMap {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(text)
	_ = w.Close()
	return &corev1.ConfigMap{Data: map[string]string{"version": "1", "day": "2026-01-05"}, BinaryData: map[string][]byte{"periods.json.gz": packed.Bytes()}}
}

// Every later release must read this file whole.
func TestVersion1OpensWhole(t *testing.T) {
	text, err := os.ReadFile("testdata/version-1.json")
	if err != nil {
		t.Fatal(err)
	}
	periods, err := Read(holding(text), day)
	if err != nil {
		t.Fatal(err)
	}
	var want bytes.Buffer
	if err := json.Compact(&want, text); err != nil {
		t.Fatal(err)
	}
	if got, _ := json.Marshal(periods); string(got) != want.String() {
		t.Errorf("it was read as\n%s", got)
	}
}

func TestAWeekHasNoTwoDaysUnderOneName(t *testing.T) {
	var names []string
	for d := day; !d.After(day.Add(Retention)); d = d.Add(Day) {
		names = append(names, Name(d))
	}
	if slices.Sort(names); !slices.Equal(names, Names()) {
		t.Errorf("the names are %q, want %q", names, Names())
	}
}

func TestTimeIsAppendedOnlyOnce(t *testing.T) {
	stored, _ := mustAppend(t, nil, minutes(0, 5, 1, 0))
	_, periods := mustAppend(t, stored, minutes(0, 10, 1, 0))
	if sum := Sum(periods); sum.Seconds != 600 || sum.Groups["group-0"].NodeSeconds.Requests != 600 {
		t.Errorf("ten minutes come to %+v", sum)
	}
}

func TestTwoScalersDoNotCountTheSameTime(t *testing.T) {
	for late, want := range map[time.Duration]Amount{30 * time.Second: 540, 59 * time.Second: 600} {
		stored, _ := mustAppend(t, nil, minutes(0, 5, 1, 0))
		second := minutes(0, 9, 1, 0)
		for i := range second {
			second[i].From, second[i].To = second[i].From.Add(late), second[i].To.Add(late)
		}
		_, periods := mustAppend(t, stored, second)
		if got := Sum(periods).Groups["group-0"].NodeSeconds.Requests; got != want {
			t.Errorf("with a second scaler that is %s behind, one node has %v seconds, want %v", late, got, want)
		}
	}
}

func TestADayTakesThePlaceOfAnExpiredOne(t *testing.T) {
	stored, _ := mustAppend(t, nil, minutes(0, 5, 1, 0))
	stored.Data[versionKey], stored.ResourceVersion = "2", "7"
	const later = 8 * 24 * 60
	next, periods := mustAppend(t, stored, minutes(later, later+1, 1, 0))
	if len(periods) != 1 || next.Name != stored.Name || next.ResourceVersion != "7" {
		t.Errorf("%+v has %+v", next.ObjectMeta, periods)
	}
}

func TestWhatCannotBeReadIsNotOverwritten(t *testing.T) {
	for says, damage := range map[string]func(*corev1.ConfigMap){
		`version "2"`:    func(c *corev1.ConfigMap) { c.Data[versionKey] = "2" },
		"names no day":   func(c *corev1.ConfigMap) { c.Data = nil },
		"unexpected EOF": func(c *corev1.ConfigMap) { c.BinaryData[periodsKey] = c.BinaryData[periodsKey][:40] },
		"checksum":       func(c *corev1.ConfigMap) { c.BinaryData[periodsKey][len(c.BinaryData[periodsKey])-6]++ },
		"out of order":   func(c *corev1.ConfigMap) { *c = *holding([]byte(`[{"from":"2025-01-05T00:00:00Z"}]`)) },
		"not an amount":  func(c *corev1.ConfigMap) { *c = *holding([]byte(`[{"seconds":-1}]`)) },
		"without counts": func(c *corev1.ConfigMap) {
			*c = *holding([]byte(`[{"from":"2026-01-05T00:00:00Z","to":"2026-01-05T00:01:00Z","groups":{"a":null}}]`))
		},
	} {
		stored, _ := mustAppend(t, nil, minutes(0, 5, 1, 0))
		damage(stored)
		if next, err := Append(stored, minutes(5, 6, 1, 0)); next != nil || err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("want an error that says %q, got %v", says, err)
		}
	}
}

func TestADayIsBoundedAndKeepsItsSumsAndGaps(t *testing.T) {
	for _, c := range []struct {
		groups  int
		longest time.Duration
	}{{3, 15 * time.Minute}, {100, time.Hour}, {400, 6 * time.Hour}} {
		var stored *corev1.ConfigMap
		var periods []Period
		for _, span := range [][2]int{{0, 600}, {700, 1000}, {1000, 1440}} {
			stored, periods = mustAppend(t, stored, minutes(span[0], span[1], c.groups, 30))
		}
		var longest, gaps time.Duration
		for i, p := range periods {
			if longest = max(longest, p.To.Sub(p.From)); i > 0 {
				gaps += p.From.Sub(periods[i-1].To)
			}
		}
		sum := Sum(periods)
		if countRows(periods) > maxRows || longest != c.longest || gaps != 100*time.Minute {
			t.Errorf("%d groups: %d rows, periods of up to %s, and gaps of %s", c.groups, countRows(periods), longest, gaps)
		}
		if nodes, worst := sum.Groups["group-1"].NodeSeconds.Requests, sum.Workloads["ns/Deployment/29"].Starved; nodes != 1340*60 || worst != 1340*29 {
			t.Errorf("%d groups: %v node-seconds, and the worst workload starved for %v", c.groups, nodes, worst)
		}
	}
}

func TestEndlessNewWorkloadsFit(t *testing.T) {
	random, periods := rand.New(rand.NewPCG(1, 2)), minutes(0, 1440, 1, 0)
	for i := range periods {
		for j := range 12 {
			var name []byte
			for range 12 {
				name = fmt.Appendf(name, "%016x", random.Uint64())
			}
			w := periods[i].Workload(string(name))
			*[]*Amount{&w.Starved, &w.Kept, &w.Holds.Seconds, &w.NodeSeconds.Load, &w.TooLow.Used, &w.TooHigh.Used}[j%6] = Amount(1 + random.IntN(1000))
		}
	}
	if stored, _ := mustAppend(t, nil, periods); len(stored.BinaryData[periodsKey]) > maxStored {
		t.Errorf("it takes %d bytes", len(stored.BinaryData[periodsKey]))
	}
}

func TestWhatWaitsToBeStoredIsBounded(t *testing.T) {
	var waiting []Period
	for hour := range 7 * 24 {
		waiting = Shrink(append(waiting, minutes(60*hour, 60*hour+60, 10, 0)...))
	}
	if countRows(waiting) > maxRows || Sum(waiting).Seconds != Amount(Retention.Seconds()) {
		t.Errorf("%d rows cover %v seconds", countRows(waiting), Sum(waiting).Seconds)
	}
}

// BenchmarkAppend is one write at the end of a day of 100 groups.
func BenchmarkAppend(b *testing.B) {
	stored, err := Append(nil, minutes(0, 1435, 100, 30))
	for more := minutes(1435, 1440, 100, 30); err == nil && b.Loop(); {
		_, err = Append(stored, more)
	}
	if err != nil {
		b.Fatal(err)
	}
}

func FuzzStoredHistory(f *testing.F) {
	text, err := os.ReadFile("testdata/version-1.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(text)
	f.Add([]byte(`[{"from":"2026-01-05T23:59:00Z","to":"2026-01-06T00:01:00Z"}]`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := Read(holding(text), day); err == nil {
			mustAppend(t, holding(text), minutes(600, 602, 1, 1))
		}
	})
}
