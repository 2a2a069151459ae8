package cluster

import (
	"context"
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// mirror keeps a summary of each object of one kind. Objects are summarised as
// they arrive and then dropped, which is what keeps the scaler small.
type mirror[T any] struct {
	store  cache.Store
	synced func() bool
}

type entry[T any] struct {
	namespace, name, version string
	summary                  T
}

// GetObjectMeta lets the informer key an entry.
func (e *entry[T]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: e.namespace, Name: e.name, ResourceVersion: e.version}
}

// GetObjectKind and DeepCopyObject let a list hold entries. An entry never changes.
func (*entry[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (e *entry[T]) DeepCopyObject() runtime.Object { return e }

func (m mirror[T]) entries() iter.Seq[*entry[T]] {
	return func(yield func(*entry[T]) bool) {
		for _, item := range m.store.List() {
			if e, ok := item.(*entry[T]); ok && !yield(e) {
				return
			}
		}
	}
}

func (m mirror[T]) list() []T {
	var summaries []T
	for e := range m.entries() {
		summaries = append(summaries, e.summary)
	}
	return summaries
}

func (m mirror[T]) byName() map[string]T {
	summaries := map[string]T{}
	for e := range m.entries() {
		summaries[e.name] = e.summary
	}
	return summaries
}

// source says what to watch.
type source struct {
	client cache.Getter
	// events is another client for the watch, or nil.
	events    cache.Getter
	resource  string
	namespace string
	fields    string
	labels    string
}

func (s source) narrow(o *metav1.ListOptions) { o.FieldSelector, o.LabelSelector = s.fields, s.labels }

// watch adds a mirror to w. judge says how much a change matters; its first
// argument is nil for a new object and its second for a deleted one.
func watch[O any, P interface {
	*O
	client.Object
}, T any](w *Watcher, from source, summarise func(P) T, judge func(before, after *T) Change) mirror[T] {
	summaryOf := func(item any) *T {
		if gone, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = gone.Obj
		}
		if e, ok := item.(*entry[T]); ok {
			return &e.summary
		}
		return nil
	}
	toEntry := func(item runtime.Object) runtime.Object {
		object, ok := item.(P)
		if !ok {
			return item // It has been summarised already.
		}
		return &entry[T]{object.GetNamespace(), object.GetName(), object.GetResourceVersion(), summarise(object)}
	}
	selected := cache.NewFilteredListWatchFromClient(from.client, from.resource, from.namespace, from.narrow)
	if from.events != nil {
		selected.WatchFuncWithContext = cache.NewFilteredListWatchFromClient(from.events, from.resource, from.namespace, from.narrow).WatchFuncWithContext
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType:    P(new(O)),
		ListerWatcher: lister{selected, from, func() runtime.Object { return P(new(O)) }, toEntry},
		Transform: func(item any) (any, error) {
			if object, ok := item.(runtime.Object); ok {
				return toEntry(object), nil
			}
			return item, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(item any) { w.notify(judge(nil, summaryOf(item))) },
			UpdateFunc: func(before, after any) { w.notify(judge(summaryOf(before), summaryOf(after))) },
			DeleteFunc: func(item any) { w.notify(judge(summaryOf(item), nil)) },
		},
	})
	w.informers = append(w.informers, namedInformer{from.resource, informer})
	return mirror[T]{store, informer.HasSynced}
}

type namedInformer struct {
	resource string
	informer interface {
		RunWithContext(ctx context.Context)
		HasSynced() bool
	}
}
