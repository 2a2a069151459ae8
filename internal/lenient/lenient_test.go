package lenient

import (
	"strings"
	"testing"
)

func TestBoolMeansWhatItLooksLike(t *testing.T) {
	for text, want := range map[string]bool{
		"true": true, "\t true\u00a0": true, "TRUE\r\n": true, "\ufeffTrue": true, `"true"`: true, "yes": true, "1": true,
		"false": false, "False": false, "'false'": false, "\u00a0false": false, "Off": false, "0": false,
	} {
		if got, err := Bool(text); err != nil || got != want {
			t.Errorf("Bool(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestBoolRefusesTheRestInOneShortLine(t *testing.T) {
	for _, text := range []string{"", "flase", "true false", "\x1b[2J\nx", strings.Repeat("x", 10_000)} {
		_, err := Bool(text)
		if err == nil || len(err.Error()) > 120 || strings.ContainsAny(err.Error(), "\x1b\n") {
			t.Errorf("Bool(%.20q) gave error %q", text, err)
		}
	}
}
