package scaler

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"
)

// podMetrics is a list as metrics-server writes it, which repeats each pod's labels.
func podMetrics(pods int) string {
	const item = `{"metadata":{"name":"web-6d4cf56db6-%d","namespace":"shop","creationTimestamp":"2026-05-01T12:00:20Z",` +
		`"labels":{"app.kubernetes.io/name":"web","app.kubernetes.io/version":"2.14.1","pod-template-hash":"6d4cf56db6"}},` +
		`"timestamp":"2026-05-01T12:00:15Z","window":"15s","containers":[{"name":"web","usage":{"cpu":"1500000000n","memory":"181244Ki"}},` +
		`{"name":"proxy","usage":{"cpu":"250m","memory":"30412Ki"}}]}`
	items := make([]string, pods)
	for i := range items {
		items[i] = fmt.Sprintf(item, i)
	}
	return `{"kind":"PodMetricsList","apiVersion":"metrics.k8s.io/v1beta1","metadata":{},"items":[` + strings.Join(items, ",") + `]}`
}

func TestUsageSumsContainers(t *testing.T) {
	to := time.Date(2026, 5, 1, 12, 0, 15, 0, time.UTC)
	one := podUsage{{Namespace: "shop", Name: "web-6d4cf56db6-0"}: {Cores: 1.75, From: to.Add(-15 * time.Second), To: to}}
	for body, want := range map[string]podUsage{podMetrics(1): one, podMetrics(0): {}, `{"items":null}`: {}} {
		if got, err := decodeUsage(strings.NewReader(body)); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s gives %v, %v", body, got, err)
		}
	}
}

func TestUsageThatIsCutShortIsAnError(t *testing.T) {
	body := podMetrics(2)
	for size := range len(body) {
		if got, err := decodeUsage(strings.NewReader(body[:size])); err == nil {
			t.Errorf("%d of %d bytes pass for %d pods", size, len(body), len(got))
		}
	}
}

func FuzzUsage(f *testing.F) {
	for _, cpu := range []string{"250m", "1e-999999999", "-1", "9e99"} {
		f.Add(strings.Replace(podMetrics(1), "250m", cpu, 1))
	}
	f.Fuzz(func(t *testing.T, body string) {
		usage, err := decodeUsage(strings.NewReader(body))
		for pod, use := range usage {
			if err == nil && !(0 <= use.Cores && use.Cores < 1e20) {
				t.Errorf("%q uses %v cores", pod, use.Cores)
			}
		}
	})
}

func BenchmarkUsage(b *testing.B) {
	for _, pods := range []int{15_000, 30_000, 150_000} {
		b.Run(fmt.Sprint("pods=", pods), func(b *testing.B) {
			body := podMetrics(pods)
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				if usage, err := decodeUsage(strings.NewReader(body)); err != nil || len(usage) != pods {
					b.Fatal(len(usage), err)
				}
			}
		})
	}
}
