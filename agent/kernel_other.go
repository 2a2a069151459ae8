//go:build !linux

package agent

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
)

func newKernel(string) (prometheus.Gatherer, error) {
	return nil, errors.New("the agent runs only on Linux")
}
