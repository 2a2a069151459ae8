package cluster

import (
	"context"
	"log/slog"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
)

// pageSize sets the peak of memory, since a whole pod is many times the size of its summary.
const pageSize = 250

// lister keeps only summaries of what it lists. Left to itself, an informer asks
// for a streaming list, which the API server flushes object by object, and where
// that is off (as in Kubernetes 1.33) it holds every whole object at once.
type lister struct {
	*cache.ListWatch

	from      source
	newObject func() runtime.Object
	summarise func(runtime.Object) runtime.Object
}

// builtIn is an object that has a protobuf form. Custom resources have none.
type builtIn interface {
	runtime.Object
	Unmarshal(encoded []byte) error
}

// IsWatchListSemanticsUnSupported turns the informer's streaming list off.
func (lister) IsWatchListSemanticsUnSupported() bool { return true }

// ListWithContext returns all objects as they are now, which satisfies any version that the informer asks for.
func (l lister) ListWithContext(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	if _, ok := l.newObject().(builtIn); ok {
		summaries, err := l.listAtOnce(ctx)
		if err == nil {
			return summaries, nil
		}
		// The API server ends a request after a minute, which a starved scaler may need for a large cluster.
		slog.Debug("listing in pages", "resource", l.from.resource, "error", err)
	}
	return l.listInPages(ctx)
}

func (l lister) listAtOnce(ctx context.Context) (*internalversion.List, error) {
	var options metav1.ListOptions
	l.from.narrow(&options)
	body, err := l.from.client.Get().Namespace(l.from.namespace).Resource(l.from.resource).VersionedParams(&options, metav1.ParameterCodec).
		SetHeader("Accept", runtime.ContentTypeProtobuf).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var summaries internalversion.List
	summaries.ListMeta, err = readList(body, func(item []byte) error {
		object, _ := l.newObject().(builtIn)
		if err := object.Unmarshal(item); err != nil {
			return err
		}
		summaries.Items = append(summaries.Items, l.summarise(object))
		return nil
	})
	return &summaries, err
}

// listInPages costs the API server several times as much, and more than twice that for twice the objects.
func (l lister) listInPages(ctx context.Context) (runtime.Object, error) {
	var summaries internalversion.List
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := l.ListWatch.ListWithContext(ctx, options)
		if err != nil {
			return nil, err
		}
		summaries.ResourceVersion, err = meta.NewAccessor().ResourceVersion(page) // All pages have the same.
		return page, err
	})
	pages.PageSize, pages.PageBufferSize = pageSize, 0 // The next page is still fetched while this one is summarised.
	err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		summaries.Items = append(summaries.Items, l.summarise(object))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &summaries, nil
}
