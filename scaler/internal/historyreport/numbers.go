package historyreport

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"spillway.sh/spillway/scaler/internal/history"
)

// duration writes the two largest units.
func duration(seconds float64) string {
	var text string
	left := int(math.Round(seconds))
	switch {
	case left >= 2*86400:
		left = (left + 1800) / 3600
		text = fmt.Sprintf("%dd %dh", left/24, left%24)
	case left >= 3600:
		left = (left + 30) / 60
		text = fmt.Sprintf("%dh %dm", left/60, left%60)
	case left >= 60:
		text = fmt.Sprintf("%dm %ds", left/60, left%60)
	default:
		return fmt.Sprintf("%ds", left)
	}
	if larger, smaller, _ := strings.Cut(text, " "); smaller[0] != '0' {
		return larger + smaller
	}
	return strings.Fields(text)[0]
}

func whole(a history.Amount) string { return strconv.FormatFloat(float64(a), 'f', 0, 64) }

func hours(seconds history.Amount) string {
	return number(seconds / history.Amount(time.Hour.Seconds()))
}

// number has about three digits, and is "0" only for zero.
func number(a history.Amount) string {
	switch {
	case a == 0:
		return "0"
	case a < 0.005:
		return "<0.01"
	case a < 10:
		return fmt.Sprintf("%.2f", a)
	case a < 100:
		return fmt.Sprintf("%.1f", a)
	}
	return whole(a)
}

func millicores(cpuSeconds, seconds history.Amount) string {
	return whole(1000*cpuSeconds/seconds) + "m"
}
