package main

import (
	"slices"
	"strings"
	"testing"

	"spillway.sh/spillway/e2e/internal/story"
)

func smallWindow() (columns, rows int) { return 80, 24 }

func TestTextFromTheClusterStaysText(t *testing.T) {
	f := frame{scene: story.Scene{Events: []string{"a\x1b]0;title\a\nb\u202e\u009b"}}}
	var live, plain strings.Builder
	(&terminal{out: &live, colour: true, size: smallWindow}).draw(f)
	(&transcript{out: &plain}).draw(f)
	for _, got := range []string{live.String(), plain.String()} {
		if want := `a\x1b]0;title\a\nb\u202e\u009b`; !strings.Contains(got, want) {
			t.Errorf("got %q, want it to hold %q", got, want)
		}
	}
}

func TestCrowdedViewKeepsItsFooterOnScreen(t *testing.T) {
	for _, nodes := range []int{1, 4, 50} {
		f := frame{
			steps: make([]story.Step, 6), footer: []string{"one", "two", "three"},
			scene: story.Scene{Nodes: make([]story.Node, nodes), Events: slices.Repeat([]string{strings.Repeat("x", 81)}, 50)},
		}
		var out strings.Builder
		(&terminal{out: &out, size: smallWindow}).draw(f)
		if rows := strings.Count(out.String(), "\n") + 1; rows > 24 || !strings.Contains(out.String(), "three") {
			t.Errorf("%d nodes take %d rows of 24: %q", nodes, rows, out.String())
		}
		if strings.Contains(out.String(), strings.Repeat("x", 80)) {
			t.Errorf("a long event is not cut short: %q", out.String())
		}
	}
}

func TestTranscriptSaysEachThingOnce(t *testing.T) {
	var out strings.Builder
	screen := &transcript{out: &out, step: -1}
	f := frame{steps: []story.Step{{Title: "First"}}, scene: story.Scene{Nodes: []story.Node{{Name: "n1", Ready: true}}}}
	screen.draw(f)
	f.scene.Nodes[0].Closed = true
	screen.draw(f)
	screen.draw(f)
	for _, want := range []string{"Real:", "1. First", "open", "CLOSED", "desired capacity"} {
		if got := strings.Count(out.String(), want); got != 1 {
			t.Errorf("%q appears %d times in:\n%s", want, got, &out)
		}
	}
}
