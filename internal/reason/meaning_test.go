package reason

import (
	"regexp"
	"testing"
)

func TestEveryReasonHasAMeaning(t *testing.T) {
	files, err := sources.ReadDir(".")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		source, _ := sources.ReadFile(file.Name())
		for _, match := range regexp.MustCompile(`(?m)^\t\w+ +Reason = "(\w+)"`).FindAllSubmatch(source, -1) {
			if Reason(match[1]).Meaning() == "" {
				t.Errorf("%s has no meaning: its constant needs that name, and a comment that starts with it", match[1])
			}
		}
	}
	if got, want := AtMaximum.Meaning(), "one more node would take"; !regexp.MustCompile("^" + want).MatchString(got) {
		t.Errorf("AtMaximum means %q", got)
	}
}
