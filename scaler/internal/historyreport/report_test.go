package historyreport

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/history"
)

var now = time.Date(2026, 1, 6, 12, 0, 0, 0, time.UTC)

type configMaps = map[string]*corev1.ConfigMap

// record stores a period for each quarter of an hour between two times before now.
func record(t testing.TB, stored configMaps, from, to time.Duration, count func(*history.Period)) configMaps {
	byDay := map[time.Time][]history.Period{}
	for at := now.Add(-from); at.Before(now.Add(-to)); at = at.Add(15 * time.Minute) {
		p := history.Period{From: at, To: at.Add(15 * time.Minute), Seconds: 900}
		count(&p)
		byDay[history.DayOf(at)] = append(byDay[history.DayOf(at)], p)
	}
	for day, periods := range byDay {
		next, err := history.Append(stored[history.Name(day)], periods)
		if err != nil {
			t.Fatal(err)
		}
		stored[next.Name] = next
	}
	return stored
}

// busy has two nodes for requests and one for load, on which one core is lacking.
func busy(p *history.Period) {
	counts := history.Counts{
		Starved: 900, Holds: history.Holds{Pods: 2, Seconds: 100, Longest: 87, RanOut: 1}, NodeSeconds: history.ByCause[history.Amount]{Requests: 1800, Load: 900},
	}
	*p.Group("ci") = history.Group{
		Counts: counts, Seconds: 900, Measured: 2700, Bought: history.ByCause[int]{Load: 1},
		Removed: map[reason.Reason]int{reason.Empty: 1}, Blocked: map[reason.Reason]history.Amount{reason.DoNotEvict: 900},
	}
	*p.Workload("ci/Pod/golang") = history.Workload{Counts: counts, Kept: 900, TooLow: history.Requests{PodSeconds: 900, Requested: 90, Used: 1800}}
	p.Workload("shop/Deployment/web").TooHigh = history.Requests{PodSeconds: 900, Requested: 3600, Used: 450}
}

func output(t testing.TB, stored configMaps, span time.Duration, as format) string {
	t.Helper()
	var text strings.Builder
	if err := write(&text, build(stored, now, span), as); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func wantWords(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

func TestItSumsTheTimeAskedFor(t *testing.T) {
	stored := record(t, configMaps{}, 48*time.Hour, 0, busy)
	wantWords(t, output(t, stored, 24*time.Hour, tableFormat),
		"From Jan 5 12:00 to Jan 6 12:00 UTC, 24h was recorded. Pods starved for at least 86400 CPU-seconds.",
		"ci 86400 192 50s 1m27s 96 0 0", "ci 72.0 48.0 24.0 0 0 0", "ci 96 real load 96 Empty 24.0 DoNotEvict",
		"ci/Pod/golang 100m 2000m 45.6", "shop/Deployment/web 4000m 500m 84.0")
	// No period is split.
	wantWords(t, output(t, stored, 80*time.Minute, tableFormat), "From Jan 6 10:30 to Jan 6 12:00 UTC, 1h30m was recorded.", "ci 5400 12")
}

func TestAGapIsNotZero(t *testing.T) {
	stored := record(t, configMaps{}, 12*time.Hour, 9*time.Hour, busy)
	record(t, stored, 6*time.Hour, 3*time.Hour, func(p *history.Period) { p.Group("ci").Seconds = 900 })
	wantWords(t, output(t, stored, 24*time.Hour, tableFormat),
		"6h was recorded. Not recorded: before Jan 6 00:00, Jan 6 03:00 to Jan 6 06:00, Jan 6 09:00 to Jan 6 12:00.",
		"ci nodes ████████████···········_____________············ peak 3.00")
	var document struct {
		Gaps   []gap
		Groups []struct{ Series []*point }
	}
	if err := json.Unmarshal([]byte(output(t, stored, 24*time.Hour, jsonFormat)), &document); err != nil {
		t.Fatal(err)
	}
	if series := document.Groups[0].Series; len(document.Gaps) != 3 || *series[10].StarvedCores != 1 || series[30] != nil || *series[60].StarvedCores != 0 {
		t.Errorf("the document is %+v", document)
	}
	wantWords(t, output(t, stored, time.Hour, tableFormat), "nothing was recorded")
	wantWords(t, output(t, stored, time.Hour, htmlFormat), "nothing was recorded")
}

func TestLoadThatWasNotMeasuredIsNotZero(t *testing.T) {
	stored := record(t, configMaps{}, time.Hour, 0, func(p *history.Period) { *p.Group(history.NoGroup) = history.Group{Seconds: 900, Unmeasured: 900} })
	wantWords(t, output(t, stored, time.Hour, tableFormat), "(no group) unknown", "100% of the working nodes' time was not measured")
	wantWords(t, output(t, stored, time.Hour, jsonFormat), `"starvedCores":null`)
}

func TestANodeWithNoPSIHidesJustTheTimeInWhichPodsStarve(t *testing.T) {
	stored := record(t, configMaps{}, time.Hour, 0, func(p *history.Period) {
		*p.Group("blind") = history.Group{Seconds: 900, Measured: 700, Unmeasured: 200}
		*p.Group("calm") = history.Group{Seconds: 900, Measured: 890, Unmeasured: 10}
	})
	wantWords(t, output(t, stored, time.Hour, tableFormat), "blind unknown", "calm 0 0 -", "Whether pods starved is not known.")
	if groups := build(stored, now, time.Hour).Groups; groups[0].Series[0].StarvedCores != nil || groups[1].Series[0].StarvedCores == nil {
		t.Errorf("their charts begin with %+v and %+v", groups[0].Series[0], groups[1].Series[0])
	}
}

func TestAGroupThatWasSeenForPartOfTheTimeIsNamed(t *testing.T) {
	stored := record(t, configMaps{}, 3*time.Hour, time.Hour, busy)
	record(t, stored, time.Hour, 0, func(p *history.Period) {
		busy(p)
		p.Group("new").Seconds = 900
	})
	wantWords(t, output(t, stored, 3*time.Hour, tableFormat), "unreadable in AWS: new (1h).")
}

func TestAnUnreadableDayIsNamedAndTheOthersShow(t *testing.T) {
	stored := record(t, configMaps{}, 24*time.Hour, 0, busy)
	name := history.Name(history.DayOf(now))
	stored[name].Data["version"] = "2"
	wantWords(t, output(t, stored, 24*time.Hour, tableFormat), "12h was recorded", "the ConfigMap "+name+` cannot be read as history: it has version "2"`)
}

func TestEstimatesAreMarked(t *testing.T) {
	stored := record(t, configMaps{}, time.Hour, 0, func(p *history.Period) {
		*p.Group("ci") = history.Group{Seconds: 900, DryRunSeconds: 900, WouldAdd: 1800, Counts: history.Counts{WouldHold: 3}}
		p.Workload("ci/Pod/golang").WouldHold = 3
	})
	wantWords(t, output(t, stored, time.Hour, tableFormat),
		"Estimate for the groups in a dry run: Spillway would have held about 12 pods, and added about 2.00 node-hours.", "ci 1h ~12 ~2.00", "ci/Pod/golang ~12")
}

func TestADryRunWithNoReadingsHasNoEstimate(t *testing.T) {
	blind := func(p *history.Period) {
		*p.Group("ci") = history.Group{Seconds: 900, DryRunSeconds: 900, Unmeasured: 900}
	}
	text := output(t, record(t, configMaps{}, time.Hour, 0, blind), time.Hour, tableFormat)
	wantWords(t, text, "Whether pods starved is not known.", "There is no estimate for ci", "ci 1h unknown unknown")
	if strings.Contains(text, "about 0") {
		t.Errorf("it has an estimate:\n%s", text)
	}
	r := build(record(t, configMaps{}, time.Hour, 0, blind), now, time.Hour)
	for _, c := range chartsOf(r.Groups[0]) {
		if _, known := c.total(r.Groups[0].Series[0]); known != (c.title == "nodes") {
			t.Errorf("the chart of %s has a value: %t", c.title, known)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	const name = "<script>alert(1)</script>\x1b[2J\u202e\n\"{{.}}"
	stored := record(t, configMaps{}, time.Hour, 0, func(p *history.Period) {
		*p.Group(name) = history.Group{Seconds: 900, Blocked: map[reason.Reason]history.Amount{name: 1}}
		p.Workload(name).Starved = 1
	})
	for _, as := range []format{tableFormat, jsonFormat, htmlFormat} {
		text := output(t, stored, time.Hour, as)
		if strings.ContainsAny(text, "\x1b\u202e") || strings.Contains(text, "\n\"{{") || as == htmlFormat && strings.Contains(text, "<script") {
			t.Errorf("as %s:\n%s", as, text)
		}
		wantWords(t, text, "alert(1)")
	}
}

func TestThePageLoadsNothing(t *testing.T) {
	page := output(t, record(t, configMaps{}, time.Hour, 0, busy), time.Hour, htmlFormat)
	for _, reference := range []string{"src=", "href=", "url(", "@import", "ZgotmplZ"} {
		if strings.Contains(page, reference) {
			t.Errorf("the page has %s", reference)
		}
	}
	wantWords(t, page, `<path class="load" d="M0 100H0V0H96V100Z"/><path class="requests" d="M0 100H0V33H96V100Z"/>`)
}

func TestOnlyTheLargestGroupsAreChartedAtOnce(t *testing.T) {
	stored := record(t, configMaps{}, time.Hour, 0, func(p *history.Period) {
		for i := range 12 {
			g := p.Group(fmt.Sprint("group-", i))
			g.Seconds, g.NodeSeconds.Requests = 900, history.Amount(900*i)
		}
	})
	text, page := output(t, stored, time.Hour, tableFormat), output(t, stored, time.Hour, htmlFormat)
	if strings.Count(text, " peak ") != 10 || strings.Contains(text, "peak 1.00") || strings.Count(page, "<details open>") != 10 || strings.Count(page, "<details>") != 2 {
		t.Errorf("the report is\n%s\n%s", text, page)
	}
	wantWords(t, text, "group-1 1.00 1.00")
}

func TestSince(t *testing.T) {
	for text, want := range map[string]string{
		"24h": "24h", "7d": "7d", "90m": "1h30m", " 1D 12H\r\n": "36h", "1.5h": "1h30m", "2 days": "2d", "1 week": "7d", "\ufeff'45 mins'": "45m", "1h30m": "1h30m",
		"24": "its unit", "": "its unit", "-1h": "its unit", "0h": "its unit", "5ms": "its unit", "yesterday": "its unit", "2026-01-05": "its unit", "1,5h": "its unit",
		"8d": "7d at most", "99999999999999999999h": "7d at most",
	} {
		var s since
		if err := s.Set(text); err == nil && s.String() != want || err != nil && (len(want) < 8 || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q gives %s and %v, want %s", text, &s, err, want)
		}
	}
}

func FuzzSince(f *testing.F) {
	f.Add("1d 12h")
	f.Fuzz(func(t *testing.T, text string) {
		var s since
		if err := s.Set(text); err == nil && (time.Duration(s) < time.Second || time.Duration(s) > history.Retention) {
			t.Errorf("%q gives %s", text, time.Duration(s))
		}
	})
}

func FuzzReport(f *testing.F) {
	text, err := os.ReadFile("../history/testdata/version-1.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(text)
	f.Add([]byte(`[{"from":"2026-01-05T09:00:00Z","to":"2026-01-05T09:00:00Z","groups":{"":{}}}]`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write(text)
		_ = w.Close()
		stored := configMaps{history.Name(now.Add(-history.Day)): {
			Data: map[string]string{"version": "1", "day": "2026-01-05"}, BinaryData: map[string][]byte{"periods.json.gz": packed.Bytes()},
		}}
		for _, as := range []format{tableFormat, jsonFormat, htmlFormat} {
			output(t, stored, history.Retention, as)
		}
	})
}

// BenchmarkWeekOf100Groups goes from the stored ConfigMaps to the output. Every count of every group changes in each period.
func BenchmarkWeekOf100Groups(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func() history.Amount { return history.Amount(9000 * random.Float64()) }
	counts := func() history.Counts {
		return history.Counts{
			Starved: some(), Holds: history.Holds{Pods: random.IntN(50), Seconds: some(), Longest: some()},
			NodeSeconds: history.ByCause[history.Amount]{Requests: some(), Load: some(), Spare: some(), Idle: some()},
		}
	}
	stored := record(b, configMaps{}, history.Retention, 0, func(p *history.Period) {
		for i := range 100 {
			*p.Group(fmt.Sprint("group-", i)) = history.Group{
				Counts: counts(), Seconds: 900, Measured: some(), Bought: history.ByCause[int]{Load: random.IntN(9)}, Removed: map[reason.Reason]int{reason.Empty: random.IntN(9)},
				Blocked: map[reason.Reason]history.Amount{reason.DoNotEvict: some(), reason.AtMinimum: some(), reason.DelayAfterAdd: some()},
			}
			*p.Workload(fmt.Sprint("namespace/Deployment/service-", random.IntN(5000))) = history.Workload{
				Counts: counts(), Kept: some(), TooLow: history.Requests{PodSeconds: some(), Used: some()}, TooHigh: history.Requests{PodSeconds: some(), Requested: some()},
			}
		}
	})
	size := 0
	for _, configMap := range stored {
		size += len(configMap.BinaryData["periods.json.gz"])
	}
	for _, as := range []format{tableFormat, jsonFormat, htmlFormat} {
		b.Run(string(as), func(b *testing.B) {
			for b.Loop() {
				if err := write(io.Discard, build(stored, now, history.Retention), as); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(size)/1024, "stored-KiB")
		})
	}
}
