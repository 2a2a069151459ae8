package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/selection"

	"spillway.sh/spillway/scaler/internal/fit"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// budgets shares the disruption budgets among all drains.
type budgets struct {
	// byLabel files each budget under one label that it requires, or under none.
	byLabel map[namespacedLabel][]*snapshot.Budget
	ofClass map[*fit.Pod][]*snapshot.Budget
	left    map[*snapshot.Budget]int32
}

type namespacedLabel struct{ namespace, key, value string }

func newBudgets(all []*snapshot.Budget) *budgets {
	b := &budgets{byLabel: map[namespacedLabel][]*snapshot.Budget{}, ofClass: map[*fit.Pod][]*snapshot.Budget{}, left: map[*snapshot.Budget]int32{}}
	for _, budget := range all {
		label := namespacedLabel{namespace: budget.Namespace}
		requirements, _ := budget.Selector.Requirements()
		for _, r := range requirements {
			if r.Operator() == selection.Equals {
				label.key, label.value = r.Key(), r.ValuesUnsorted()[0]
			}
		}
		b.byLabel[label] = append(b.byLabel[label], budget)
		b.left[budget] = budget.Allowed
	}
	return b
}

func (b *budgets) of(class *fit.Pod) []*snapshot.Budget {
	matching, known := b.ofClass[class]
	if known || len(b.byLabel) == 0 {
		return matching
	}
	collect := func(key, value string) {
		for _, budget := range b.byLabel[namespacedLabel{class.Namespace(), key, value}] {
			if budget.Selector.Matches(class.Labels()) {
				matching = append(matching, budget)
			}
		}
	}
	collect("", "")
	for key, value := range class.Labels() {
		collect(key, value)
	}
	b.ofClass[class] = matching
	return matching
}

// take charges one pod to its budgets, if they allow that.
func (b *budgets) take(class *fit.Pod) bool {
	if slices.ContainsFunc(b.of(class), func(budget *snapshot.Budget) bool { return b.left[budget] <= 0 }) {
		return false
	}
	for _, budget := range b.of(class) {
		b.left[budget]--
	}
	return true
}

// giveBack undoes a take.
func (b *budgets) giveBack(class *fit.Pod) {
	for _, budget := range b.of(class) {
		b.left[budget]++
	}
}

// spend charges a node's pods to their budgets, and returns in how many rounds they can be evicted at worst.
func (b *budgets) spend(n *node) int {
	rounds, spent := 1, map[*snapshot.Budget]int{}
	for _, pod := range n.pods {
		if evictable(pod) {
			for _, budget := range b.of(pod.Fit) {
				b.left[budget]--
				spent[budget]++
				rounds = max(rounds, spent[budget])
			}
		}
	}
	return rounds
}
