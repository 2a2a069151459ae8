package historyreport

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"spillway.sh/spillway/internal/lenient"
	"spillway.sh/spillway/scaler/internal/history"
)

// format is the value of --output.
type format string

const (
	tableFormat format = "table"
	jsonFormat  format = "json"
	htmlFormat  format = "html"
)

// since is the value of --since.
type since time.Duration

var (
	// timePart is one number with its unit, at the start of a text.
	timePart = regexp.MustCompile(`^\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*`)
	units    = map[string]time.Duration{
		"s": time.Second, "sec": time.Second, "second": time.Second, "m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour, "d": history.Day, "day": history.Day, "w": 7 * history.Day, "week": 7 * history.Day,
	}
)

func (s *since) String() string { return duration(time.Duration(*s).Seconds()) }

func (*since) Type() string { return "duration" }

func (s *since) Set(text string) error {
	malformed := errors.New("give a length of time with its unit, such as 90m, 24h or 7d")
	var seconds float64
	for rest := strings.ToLower(lenient.Trim(text)); rest != ""; {
		part := timePart.FindStringSubmatch(rest)
		if part == nil {
			return malformed
		}
		name := part[2]
		if len(name) > 2 { // Not the "s" of "ms".
			name = strings.TrimSuffix(name, "s")
		}
		number, err := strconv.ParseFloat(part[1], 64)
		if err != nil || units[name] == 0 {
			return malformed
		}
		seconds, rest = seconds+number*units[name].Seconds(), rest[len(part[0]):]
	}
	switch {
	case seconds < 1:
		return malformed
	case seconds > history.Retention.Seconds():
		return errors.New("the history goes back 7d at most")
	}
	*s = since(seconds * float64(time.Second))
	return nil
}
