package cluster

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
)

// pageSize sets the peak of memory, since a whole pod is many times the size of its summary.
const pageSize = 250

// pagedLister lists in pages, and keeps only summaries. Left to itself, an informer
// asks for a streaming list, which the API server sends one object at a time, and
// where that is off (as in Kubernetes 1.33) it holds every whole object at once.
type pagedLister struct {
	*cache.ListWatch

	summarise func(runtime.Object) runtime.Object
}

// IsWatchListSemanticsUnSupported turns the informer's streaming list off.
func (pagedLister) IsWatchListSemanticsUnSupported() bool { return true }

// ListWithContext returns all objects as they are now, which satisfies any
// version that the informer asks for. Only such a list is served in pages.
func (l pagedLister) ListWithContext(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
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
