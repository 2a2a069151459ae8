package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"
)

type screen interface {
	draw(frame)
	close()
}

func newScreen(out *os.File) screen {
	if !term.IsTerminal(int(out.Fd())) || os.Getenv("TERM") == "dumb" {
		return &transcript{out: out, step: -1}
	}
	fmt.Fprint(out, enterView)
	return &terminal{out: out, colour: os.Getenv("NO_COLOR") == "", size: func() (int, int) {
		columns, rows, _ := term.GetSize(int(out.Fd()))
		return cmp.Or(columns, 80), cmp.Or(rows, 24) // Some terminals say 0.
	}}
}

// printable keeps text from the cluster from steering the terminal or faking a line.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Switch to the alternate screen and hide the cursor; and back.
const (
	enterView = "\x1b[?1049h\x1b[?25l"
	leaveView = "\x1b[?25h\x1b[?1049l"
)

// terminal redraws the whole frame in place.
type terminal struct {
	out    io.Writer
	colour bool
	size   func() (columns, rows int)
	last   string
}

func (t *terminal) draw(f frame) {
	gap := []line{{}}
	top := slices.Concat([]line{{bold, "Spillway demo  " + f.clock()}}, f.legend(), gap, f.progress(), gap, f.gauges(), gap)
	// The footer holds commands to copy, so it wraps, and the rest gives way to it.
	columns, rows := t.size()
	for _, text := range f.footer {
		rows -= 1 + len(text)/columns
	}
	rows = max(1, rows-len(gap))
	body, events := slices.Concat(top, f.cluster()), f.events()
	if room := min(len(events), rows-len(body)-len(gap)); room > 0 {
		body = slices.Concat(body, gap, events[len(events)-room:])
	}
	next := t.render(body[:min(len(body), rows)], columns) + "\n" + t.render(slices.Concat(gap, f.closing()), math.MaxInt)
	if next != t.last {
		t.last = next
		fmt.Fprint(t.out, "\x1b[H", next, "\x1b[J")
	}
}

func (t *terminal) render(lines []line, columns int) string {
	var rows []string
	for _, l := range lines {
		text := printable(l.text)
		if runes := []rune(text); len(runes) > columns {
			text = strings.TrimRight(string(runes[:columns-1]), "0123456789") + "…" // Half a number would mislead.
		}
		if t.colour {
			text = "\x1b[" + string(l.style) + "m" + text + "\x1b[0m"
		}
		rows = append(rows, "\x1b[K"+text)
	}
	return strings.Join(rows, "\n")
}

// close leaves the last frame in the scrollback.
func (t *terminal) close() { fmt.Fprint(t.out, leaveView, "\n", t.last, "\n") }

// transcript prints what is new, line by line, for a pipe or a log.
type transcript struct {
	out      io.Writer
	step     int
	shown    []line
	measured time.Time
}

func (t *transcript) draw(f frame) {
	if t.step < 0 {
		for _, l := range f.legend() {
			fmt.Fprintln(t.out, l.text)
		}
	}
	running := f.step < len(f.steps)
	if f.step != t.step && running {
		fmt.Fprintf(t.out, "\n%s %d. %s\n", f.clock(), f.step+1, f.steps[f.step].Title)
	}
	t.step = f.step
	if running && time.Since(t.measured) >= 2*time.Second {
		t.measured = time.Now()
		fmt.Fprintf(t.out, "%s    CPUs busy %s, tasks waiting %s\n", f.clock(), percent(f.scene.Busy), percent(f.scene.Stalled))
	}
	lines := slices.Concat(f.cluster(), f.events(), f.closing())
	for _, l := range lines {
		if !slices.Contains(t.shown, l) {
			fmt.Fprintf(t.out, "%s    %s\n", f.clock(), printable(l.text))
		}
	}
	t.shown = lines
}

func (*transcript) close() {}
