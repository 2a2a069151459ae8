package fit

import (
	"context"
	"errors"
	"fmt"
	"sync"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/utils/lru"
)

// The allocator's search is exponential at worst, and users write its selectors. Its work is counted, not timed, so
// that a plan does not depend on how busy the machine is. A unit is about a microsecond.
const (
	// A search is free up to this many steps and devices, and this cost of its selectors on each device.
	// So costly claims cannot use up what ordinary ones need.
	freeSteps, freeDevices, freeSelectorCost = 64, 256, 1000
	// The rest counts against both limits: for alike claims, and for a whole Cluster.
	requestLimit, clusterLimit = 200_000, 600_000
	// refusalLimit bounds the devices among which a Cluster searches in vain, however cheaply. Past that limit
	// or their own, alike claims are tried on existing nodes only until lastRefusals more have refused them.
	refusalLimit, lastRefusals = 150_000, 16
	// probeLimit bounds the devices among which a Cluster searches only to find errors.
	probeLimit = 100_000

	unitsPerDevice      = 4
	devicesPerStepUnit  = 2
	selectorCostPerUnit = 4
	// mostSelectors bounds the different selectors that a Cluster compiles, and mostOwnSelectors those for one request.
	// A long one counts once for each selectorBytes.
	mostSelectors, mostOwnSelectors, selectorBytes = 1024, 128, 256
)

var errTooCostly = errors.New("the search for devices is too costly")

// Compiling takes a millisecond, so the results outlive a Cluster. CEL is set up only once a claim needs it.
var (
	selectorFeatures  = cel.Features{EnableConsumableCapacity: true}
	compiledSelectors = sync.OnceValue(func() *cel.Cache { return cel.NewCache(mostSelectors, selectorFeatures) })
	selectorEstimates = lru.New(mostSelectors)
)

// selectorEstimate is the most that one evaluation can cost, in CEL's own units.
type selectorEstimate struct {
	cost uint64
	err  error
}

func estimateSelector(expression string) selectorEstimate {
	cached, _ := selectorEstimates.Get(expression)
	estimate, known := cached.(selectorEstimate)
	if !known {
		compiled := cel.GetCompiler(selectorFeatures).CompileCELExpression(expression, cel.Options{})
		if estimate.cost = min(compiled.MaxCost, resourcev1.CELSelectorExpressionMaxCost); compiled.Error != nil {
			estimate.err = fmt.Errorf("a selector does not compile: %w", compiled.Error)
		}
		selectorEstimates.Add(expression, estimate)
	}
	return estimate
}

// searchBudget is what all searches of a Cluster have used.
type searchBudget struct {
	spent     int
	inVain    int
	selectors map[string]bool
	compiled  int
}

// searchAccount is what the searches for one request have used.
type searchAccount struct {
	spent int
	// lateRefusals counts those past a limit.
	lateRefusals int
	// selectors is the sum over the request's, once it is known.
	selectors *selectorEstimate
}

// start charges the fixed cost of a search among some devices, and returns the context that ends it when the rest is spent.
func (b *searchBudget) start(account *searchAccount, selectors []resourcev1.DeviceSelector, devices int) (*stepCounter, error) {
	if account.selectors == nil {
		account.selectors = new(b.estimate(selectors))
	}
	if account.selectors.err != nil {
		return nil, account.selectors.err
	}
	fixed := max(0, devices-freeDevices)*unitsPerDevice + devices*max(0, int(account.selectors.cost)-freeSelectorCost)/selectorCostPerUnit
	left := max(0, min(requestLimit-account.spent, clusterLimit-b.spent))
	if fixed > left {
		return nil, errTooCostly
	}
	return &stepCounter{Context: context.Background(), unitsPerStep: 1 + devices/devicesPerStepUnit, spent: fixed, limit: left}, nil
}

func (b *searchBudget) finish(account *searchAccount, steps *stepCounter) {
	account.spent += steps.spent
	b.spent += steps.spent
}

// refused records a search among some devices that found none.
func (b *searchBudget) refused(account *searchAccount, devices int, err error) {
	if b.inVain += devices; b.inVain > refusalLimit || errors.Is(err, errTooCostly) {
		account.lateRefusals++
	}
}

func (b *searchBudget) estimate(selectors []resourcev1.DeviceSelector) (sum selectorEstimate) {
	if b.selectors == nil {
		b.selectors = map[string]bool{}
	}
	own := 0
	for _, selector := range selectors {
		if selector.CEL == nil {
			return selectorEstimate{err: errors.New("a selector is of an unknown kind")}
		}
		expression := selector.CEL.Expression
		if size := 1 + len(expression)/selectorBytes; !b.selectors[expression] {
			if own += size; own > mostOwnSelectors || b.compiled+size > mostSelectors {
				return selectorEstimate{err: errTooCostly}
			}
			b.selectors[expression], b.compiled = true, b.compiled+size
		}
		one := estimateSelector(expression)
		if one.err != nil {
			return one
		}
		sum.cost += one.cost
	}
	return sum
}

// stepCounter is a context that ends after a number of the allocator's steps. The allocator calls Err once in each.
type stepCounter struct {
	context.Context

	steps, unitsPerStep, spent, limit int
}

func (c *stepCounter) Err() error {
	if c.steps++; c.steps <= freeSteps {
		return nil
	}
	if c.spent += c.unitsPerStep; c.spent > c.limit {
		return errTooCostly
	}
	return nil
}
