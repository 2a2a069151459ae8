// Package budgets compares the scaler's model of disruption budgets with the real Eviction API, on generated pods and budgets.
//
// A seed draws 80 namespaces, each with five pods and one or two budgets. The model says which pods may go, and then each
// is evicted through the real API. The flags -budgets.seed and -budgets.namespaces give other cases.
package budgets
