package history

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// Day is what one ConfigMap holds.
	Day = 24 * time.Hour
	// Retention is how far back the history goes.
	Retention = 7 * Day
	// WriteInterval is how often the scaler stores what it has counted.
	WriteInterval = 5 * time.Minute

	// maxOverlap is by how much two leaders' views of the API server's clock may differ.
	maxOverlap = 5 * time.Second

	// pages is the number of ConfigMaps, since a week touches eight days. It is fixed so that the scaler's Role can name them.
	pages = 8

	// Every version keeps versionKey and dayKey. Within a version, fields are only added.
	version                        = "1"
	versionKey, dayKey, periodsKey = "version", "day", "periods.json.gz"
	// maxStored is half of the API server's limit, and maxRead bounds a day once unpacked.
	maxStored, maxRead = 512 << 10, 32 << 20
)

// DayOf returns the start of the UTC day in which t is.
func DayOf(t time.Time) time.Time { return t.UTC().Truncate(Day) }

// Name returns the name of a day's ConfigMap.
func Name(day time.Time) string {
	return fmt.Sprintf("spillway-history-%d", day.Unix()/int64(Day/time.Second)%pages)
}

// Names returns the names of all the ConfigMaps.
func Names() (names []string) {
	for i := range pages {
		names = append(names, Name(time.Unix(0, 0).UTC().AddDate(0, 0, i)))
	}
	return names
}

// Read returns a day's periods, in order. stored is the ConfigMap with the day's Name, or nil if there is none.
// If it holds another day, there are no periods.
func Read(stored *corev1.ConfigMap, day time.Time) ([]Period, error) {
	if stored == nil {
		return nil, nil
	}
	periods, err := read(stored, day)
	if err != nil {
		return nil, fmt.Errorf("the ConfigMap %s cannot be read as history: %w", stored.Name, err)
	}
	return periods, nil
}

func read(stored *corev1.ConfigMap, day time.Time) (periods []Period, _ error) {
	held, err := time.Parse(time.DateOnly, stored.Data[dayKey])
	switch {
	case err != nil:
		return nil, errors.New("it names no day")
	case !held.Equal(day):
		return nil, nil
	case stored.Data[versionKey] != version:
		return nil, fmt.Errorf("it has version %.16q, and this release knows %s", stored.Data[versionKey], version)
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(stored.BinaryData[periodsKey]))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(unpacked, maxRead)) // Only reading to the end checks the checksum.
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &periods); err != nil {
		return nil, err
	}
	return periods, check(periods, day)
}

func check(periods []Period, day time.Time) error {
	end := day
	for _, p := range periods {
		if p.From.Before(end) || p.To.Before(p.From) || !DayOf(p.From).Equal(day) || p.To.Sub(day) > 2*Day {
			return errors.New("its periods are out of order")
		}
		if slices.Contains(slices.Collect(maps.Values(p.Groups)), nil) || slices.Contains(slices.Collect(maps.Values(p.Workloads)), nil) {
			return errors.New("it has a name without counts")
		}
		end = p.To
	}
	return nil
}

// Append returns the ConfigMap with more periods, which are in order and all begin on one day. stored is as for Read.
// A period whose time is already stored, even in part, is left out. So nothing counts twice if a write
// is repeated after its answer was lost, or if two scalers run at once.
func Append(stored *corev1.ConfigMap, more []Period) (*corev1.ConfigMap, error) {
	day := DayOf(more[0].From)
	periods, err := Read(stored, day)
	if err != nil {
		return nil, err
	}
	for _, p := range more {
		if len(periods) > 0 {
			end := periods[len(periods)-1].To
			if !p.To.After(end) || end.Sub(p.From) > maxOverlap || !DayOf(end).Equal(day) {
				continue
			}
			if p.From.Before(end) {
				p.From = end
			}
		}
		periods = append(periods, p)
	}
	packed, err := packToFit(periods)
	if err != nil {
		return nil, err
	}
	next := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: Name(day), Labels: map[string]string{"app.kubernetes.io/name": "spillway"}}}
	if stored != nil {
		stored.ObjectMeta.DeepCopyInto(&next.ObjectMeta)
	}
	next.Data, next.BinaryData = map[string]string{versionKey: version, dayKey: day.Format(time.DateOnly)}, map[string][]byte{periodsKey: packed}
	return next, nil
}

func packToFit(periods []Period) ([]byte, error) {
	for i, r := range resolutions {
		if periods = r.apply(periods); countRows(periods) > maxRows && i < len(resolutions)-1 {
			continue
		}
		if packed, err := pack(periods); err != nil || len(packed) <= maxStored {
			return packed, err
		}
	}
	return nil, errors.New("there are too many groups for a day's history to be stored")
}

func pack(periods []Period) ([]byte, error) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if err := json.NewEncoder(w).Encode(periods); err != nil {
		return nil, err
	}
	err := w.Close()
	return packed.Bytes(), err
}
