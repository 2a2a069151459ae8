package cluster

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

const (
	listedVersion = "42"
	listedPods    = 2*pageSize + 1
)

func podList(from, to int) *corev1.PodList {
	list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: listedVersion}}
	for i := from; i < to; i++ {
		list.Items = append(list.Items, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("pod-", i)}})
	}
	return list
}

func encoded(t testing.TB, mediaType string, list *corev1.PodList) []byte {
	info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
	body, err := runtime.Encode(scheme.Codecs.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion), list)
	if err != nil {
		t.Error(err)
	}
	return body
}

// podServer lists pods as an API server does. Its first listing in pages expires halfway.
type podServer struct {
	t *testing.T
	// slow cuts every whole list short, as the API server does when its minute is up.
	slow    bool
	expired atomic.Bool
	// watched gets the version from which each watch starts.
	watched chan string
}

func (s *podServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if query.Get("fieldSelector") != "status.phase!=Failed" || query.Has("sendInitialEvents") {
		s.t.Errorf("%s lacks the selector, or asks for a streaming list", r.URL)
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	from, _ := strconv.Atoi(query.Get("continue"))
	switch {
	case query.Has("watch"):
		s.watched <- query.Get("resourceVersion")
		<-r.Context().Done()
	case query.Has("resourceVersion"):
		s.t.Errorf("%s may be answered with stale pods", r.URL)
	case !query.Has("limit"):
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
		body := encoded(s.t, runtime.ContentTypeProtobuf, podList(0, listedPods))
		if s.slow {
			body = body[:len(body)/2]
		}
		_, _ = w.Write(body)
	case from > 0 && !s.expired.Swap(true):
		w.WriteHeader(http.StatusGone)
	default:
		page := podList(from, min(from+pageSize, listedPods))
		if from+pageSize < listedPods {
			page.Continue = strconv.Itoa(from + pageSize)
		}
		_, _ = w.Write(encoded(s.t, runtime.ContentTypeJSON, page))
	}
}

func TestMirrorIsSyncedOnlyWithEveryPod(t *testing.T) {
	for name, slow := range map[string]bool{"at once": false, "in pages": true} {
		t.Run(name, func(t *testing.T) {
			api := &podServer{t: t, slow: slow, watched: make(chan string, 1)}
			summaries := syncedPods(t, api).byName()
			for i := range listedPods {
				if name := fmt.Sprint("pod-", i); summaries[name] != name {
					t.Fatalf("the mirror is synced, but has %q for %s", summaries[name], name)
				}
			}
			if paged := api.expired.Load(); paged != slow {
				t.Errorf("listed in pages: %t", paged)
			}
			if version := <-api.watched; version != listedVersion {
				t.Errorf("the watch starts from version %q, so it may miss changes since %s", version, listedVersion)
			}
		})
	}
}

func syncedPods(t *testing.T, api http.Handler) mirror[string] {
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	core, err := corev1client.NewForConfig(&rest.Config{Host: server.URL, QPS: -1})
	if err != nil {
		t.Fatal(err)
	}
	w := &Watcher{notify: func(Change) {}}
	pods := watch(w, source{client: core.RESTClient(), resource: "pods", fields: "status.phase!=Failed"},
		func(pod *corev1.Pod) string { return pod.Name }, always[string](Minor))
	go w.informers[0].informer.RunWithContext(t.Context())
	for deadline := time.Now().Add(2 * time.Minute); w.Synced(nil) != nil; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal(w.Synced(nil))
		}
	}
	return pods
}
