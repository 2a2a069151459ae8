package cluster

import (
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func readPods(body []byte) (list corev1.PodList, err error) {
	list.ListMeta, err = readList(bytes.NewReader(body), func(item []byte) error {
		list.Items = append(list.Items, corev1.Pod{})
		return list.Items[len(list.Items)-1].Unmarshal(item)
	})
	return list, err
}

// A list that ends between two pods must not pass for a smaller cluster.
func TestListThatIsCutShortIsAnError(t *testing.T) {
	want := podList(0, 3)
	body := encoded(t, runtime.ContentTypeProtobuf, want)
	for size := range len(body) + 1 {
		got, err := readPods(body[:size])
		switch {
		case err == nil && !cmp.Equal(&got, want):
			t.Errorf("%d of %d bytes pass for a list of %d pods", size, len(body), len(got.Items))
		case err != nil && size == len(body):
			t.Errorf("the whole list: %v", err)
		}
	}
}

// Any bytes are read or refused, and a list that was read comes back the same from client-go's encoder.
func FuzzList(f *testing.F) {
	f.Add(encoded(f, runtime.ContentTypeProtobuf, podList(0, 0)))
	f.Add(encoded(f, runtime.ContentTypeProtobuf, podList(0, 3)))
	f.Fuzz(func(t *testing.T, body []byte) {
		first, err := readPods(body)
		if err != nil {
			return
		}
		again, err := readPods(encoded(t, runtime.ContentTypeProtobuf, &first))
		if err != nil || len(again.Items) != len(first.Items) || again.ResourceVersion != first.ResourceVersion {
			t.Errorf("%d pods at %q came back as %d at %q: %v", len(first.Items), first.ResourceVersion, len(again.Items), again.ResourceVersion, err)
		}
	})
}
