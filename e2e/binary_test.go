package e2e

import (
	"bytes"
	"os"
	"testing"

	"spillway.sh/spillway/e2e/internal/lab"
)

// One careless use of the SDK's client adds 29 MB to the image on every node.
func TestBinaryHasOnlyTheEC2CallsThatItMakes(t *testing.T) {
	t.Parallel()
	binary, err := os.ReadFile(lab.TestTools().Spillway)
	if err != nil {
		t.Fatal(err)
	}
	for call, want := range map[string]bool{"TerminateInstances": true, "RunInstances": false} {
		if linked := bytes.Contains(binary, []byte("service/ec2.(*Client)."+call)); linked != want {
			t.Errorf("%s is linked: %t", call, linked)
		}
	}
}
