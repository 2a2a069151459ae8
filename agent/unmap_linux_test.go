package agent

import (
	"testing"

	"github.com/prometheus/procfs"
)

func TestUnmappingTheProgramLowersResidentMemoryAndKeepsVariables(t *testing.T) {
	mapped := func() uint64 {
		self, err := procfs.Self()
		if err != nil {
			t.Fatal(err)
		}
		status, err := self.NewStatus()
		if err != nil {
			t.Fatal(err)
		}
		return status.RssFile + status.RssShmem // A program on tmpfs counts as shared memory.
	}
	written[0] = 2
	before := mapped()
	if err := unmapProgram(); err != nil {
		t.Fatal(err)
	}
	if after := mapped(); after >= before {
		t.Errorf("%d bytes of files are resident, and %d were before", after, before)
	}
	if written[0] != 2 {
		t.Error("a variable has gone back to its value in the program's file")
	}
}

// written has a first value, so it is in the program's file.
var written = [...]int{1}
