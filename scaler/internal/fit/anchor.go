package fit

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// anchor is a label that everything a selector matches must carry, with one of
// a few values. Looking things up by it saves matching all against all.
type anchor struct {
	key    string
	values []string // without repeats
}

func anchorOf(r *labels.Requirement) (anchor, bool) {
	if op := r.Operator(); op != selection.In && op != selection.Equals {
		return anchor{}, false
	}
	return anchor{r.Key(), r.Values().List()}, true
}

func anchorsOf(terms []podTerm) []anchor {
	var anchors []anchor
	for _, t := range terms {
		requirements, _ := t.selector.Requirements()
		for i := range requirements {
			if a, ok := anchorOf(&requirements[i]); ok {
				anchors = append(anchors, a)
			}
		}
	}
	return anchors
}

// rarest returns the anchor under whose values the fewest things are filed.
func rarest(anchors []anchor, filed func(key, value string) int) anchor {
	var best anchor
	fewest := -1
	for _, a := range anchors {
		n := 0
		for _, value := range a.values {
			n += filed(a.key, value)
		}
		if fewest < 0 || n < fewest {
			best, fewest = a, n
		}
	}
	return best
}

// shelf files things that have a selector, to find those that may match a set of labels.
type shelf[T any] struct {
	keys       []string
	byLabel    map[label][]T
	unanchored []T
}

type label struct{ key, value string }

func (s *shelf[T]) file(item T, anchors []anchor) {
	if len(anchors) == 0 {
		s.unanchored = append(s.unanchored, item)
		return
	}
	a := rarest(anchors, func(key, value string) int { return len(s.byLabel[label{key, value}]) })
	if !slices.Contains(s.keys, a.key) {
		s.keys = append(s.keys, a.key)
	}
	if s.byLabel == nil {
		s.byLabel = map[label][]T{}
	}
	for _, value := range a.values {
		s.byLabel[label{a.key, value}] = append(s.byLabel[label{a.key, value}], item)
	}
}

// mayMatch yields each item at most once.
func (s *shelf[T]) mayMatch(set labels.Set) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, item := range s.unanchored {
			if !yield(item) {
				return
			}
		}
		for _, key := range s.keys {
			value, ok := set[key]
			if !ok {
				continue
			}
			for _, item := range s.byLabel[label{key, value}] {
				if !yield(item) {
					return
				}
			}
		}
	}
}

// residentIndex lists residents, live or not, by their value for one label.
type residentIndex struct {
	key     string
	byValue map[string][]int32
	seen    int32 // it covers the residents before this one
}

func (c *Cluster) residentsLabelled(key, value string) []int32 {
	at := slices.IndexFunc(c.census.indexes, func(index *residentIndex) bool { return index.key == key })
	if at < 0 {
		at = len(c.census.indexes)
		c.census.indexes = append(c.census.indexes, &residentIndex{key: key, byValue: map[string][]int32{}})
	}
	index := c.census.indexes[at]
	for ; index.seen < c.nextResident(); index.seen++ {
		if v, ok := c.residents[index.seen].pod.labels[key]; ok {
			index.byValue[v] = append(index.byValue[v], index.seen)
		}
	}
	return index.byValue[value]
}

// drop forgets the newest resident.
func (x *residentIndex) drop(r int32, p *Pod) {
	if r >= x.seen {
		return
	}
	x.seen = r
	if value, ok := p.labels[x.key]; ok {
		x.byValue[value] = x.byValue[value][:len(x.byValue[value])-1]
	}
}
