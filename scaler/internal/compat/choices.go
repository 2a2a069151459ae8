package compat

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"spillway.sh/spillway/internal/lenient"
)

// Choice is an opt-in or an opt-out. Of two for one pod, the later constant wins.
type Choice uint8

// The choices.
const (
	Unsaid Choice = iota
	OptedIn
	OptedOut
)

// ReadChoice takes what cannot be read for an opt-out, since a choice may get a pod evicted.
func ReadChoice(value string) Choice {
	if truth, _ := lenient.Bool(value); truth {
		return OptedIn
	}
	return OptedOut
}

// maxCores is above any instance, and below 500 written for 500m.
const maxCores = 448

// plainCores keeps out exponents, which take the quantity parser unbounded time.
var plainCores = regexp.MustCompile(`^[0-9.]{1,12}m?$`)

func readCores(key, value string, unsure *doubts) float64 {
	if text := strings.ToLower(strings.ReplaceAll(lenient.Trim(value), " ", "")); plainCores.MatchString(text) {
		if amount, err := resource.ParseQuantity(text); err == nil && amount.MilliValue() > 0 && amount.Value() <= maxCores {
			return float64(amount.MilliValue()) / 1000
		}
	}
	unsure.add(key, value, fmt.Sprintf("is not an amount of CPU from 1m to %d, such as 2 or 500m, so it is ignored", maxCores))
	return 0
}
