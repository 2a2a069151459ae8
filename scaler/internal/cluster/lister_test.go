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

const listedVersion = "42"

// podServer serves pods in pages as an API server does, and lets its first listing expire halfway.
type podServer struct {
	t       *testing.T
	pods    int
	expired atomic.Bool
	// watched gets the version from which each watch starts.
	watched chan string
}

func (s *podServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	if query.Get("fieldSelector") != "status.phase!=Failed" || query.Has("sendInitialEvents") {
		s.t.Errorf("%s lacks the selector, or asks for a streaming list", r.URL)
	}
	if query.Has("watch") {
		s.watched <- query.Get("resourceVersion")
		<-r.Context().Done()
		return
	}
	if query.Has("resourceVersion") || query.Get("limit") != strconv.Itoa(pageSize) {
		s.t.Errorf("%s may be answered with stale pods, or with all at once", r.URL)
	}
	from, _ := strconv.Atoi(query.Get("continue"))
	if from > 0 && !s.expired.Swap(true) {
		w.WriteHeader(http.StatusGone)
		return
	}
	page := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: listedVersion}}
	for i := from; i < min(from+pageSize, s.pods); i++ {
		page.Items = append(page.Items, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("pod-", i)}})
	}
	if from+pageSize < s.pods {
		page.Continue = strconv.Itoa(from + pageSize)
	}
	if err := scheme.Codecs.LegacyCodec(corev1.SchemeGroupVersion).Encode(page, w); err != nil {
		s.t.Error(err)
	}
}

func TestMirrorIsSyncedOnlyWithEveryPage(t *testing.T) {
	api := &podServer{t: t, pods: 2*pageSize + 1, watched: make(chan string, 1)}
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
	summaries := pods.byName()
	for i := range api.pods {
		if name := fmt.Sprint("pod-", i); summaries[name] != name {
			t.Fatalf("the mirror is synced, but has %q for %s", summaries[name], name)
		}
	}
	if !api.expired.Load() {
		t.Error("no listing failed halfway")
	}
	if version := <-api.watched; version != listedVersion {
		t.Errorf("the watch starts from version %q, so it may miss changes since %s", version, listedVersion)
	}
}
