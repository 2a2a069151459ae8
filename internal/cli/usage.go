package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"

	"spillway.sh/spillway/internal/lenient"
)

const (
	// A container is named if it uses farFactor times its request, and farMillis more.
	farFactor, farMillis = 2, 200
	// requestStep is what a suggested request is rounded to.
	requestStep = 100
	// usageTimeout keeps a metrics server that hangs from holding up the rest.
	usageTimeout = 15 * time.Second
)

// usage is the CPU in millicores that each container of a pod uses.
type usage map[podName]map[string]int64

type podName struct{ namespace, name string }

func (s *Session) usage(ctx context.Context) (usage, error) {
	api, err := discovery.NewDiscoveryClientForConfig(s.Config)
	if err != nil {
		return nil, err
	}
	body, err := api.RESTClient().Get().AbsPath("/apis/metrics.k8s.io/v1beta1/pods").Timeout(usageTimeout).MaxRetries(0).DoRaw(ctx)
	if err != nil {
		return nil, fmt.Errorf("metrics.k8s.io cannot be read: %w", err)
	}
	var list struct {
		Items []struct {
			Metadata   metav1.ObjectMeta
			Containers []struct {
				Name  string
				Usage struct{ CPU lenient.Amount }
			}
		}
	}
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, fmt.Errorf("metrics.k8s.io cannot be read: %w", err)
	}
	used := usage{}
	for _, pod := range list.Items {
		containers := map[string]int64{}
		for _, c := range pod.Containers {
			containers[c.Name] = c.Usage.CPU.MilliValue()
		}
		used[podName{pod.Metadata.Namespace, pod.Metadata.Name}] = containers
	}
	return used, nil
}

// workload is where a request is written.
type workload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	// Container is empty if the request is the whole pod's.
	Container string `json:"container,omitempty"`
}

// underRequest is a container that uses far more than it requests. Amounts are for one pod.
type underRequest struct {
	workload

	Pods            int   `json:"pods"`
	RequestedMillis int64 `json:"requestedMillis"`
	UsedMillis      int64 `json:"usedMillis"`
	SuggestedMillis int64 `json:"suggestedMillis"`
}

type sample struct{ requested, limit, used int64 }

// underRequested puts those first that hide the most CPU from the scheduler. It
// suggests the mean, which makes the requests on a node add up to its real load.
func underRequested(pods []corev1.Pod, used usage) []underRequest {
	samples, names := map[workload][]sample{}, map[workload][]string{}
	for i := range pods {
		pod := &pods[i]
		for container, s := range samplesOf(pod, used[podName{pod.Namespace, pod.Name}]) {
			w := workloadOf(pod)
			name := w.Name
			// Builds and scheduled runs each have a name of their own, so their images tell which are alike.
			if w.Container = container; w.Kind == "Pod" || w.Kind == "Job" {
				w.Name = fmt.Sprint(pod.Spec.Containers[0].Image, " ", s.requested)
			}
			samples[w], names[w] = append(samples[w], s), append(names[w], name)
		}
	}
	found := []underRequest{}
	for w, all := range samples {
		var sum sample
		for _, s := range all {
			sum = sample{sum.requested + s.requested, max(sum.limit, s.limit), sum.used + s.used}
		}
		w.Name = pattern(names[w])
		u := underRequest{workload: w, Pods: len(all), RequestedMillis: sum.requested / int64(len(all)), UsedMillis: sum.used / int64(len(all))}
		if u.SuggestedMillis = (u.UsedMillis + requestStep/2) / requestStep * requestStep; sum.limit > 0 {
			u.SuggestedMillis = min(u.SuggestedMillis, sum.limit) // The API server refuses a request above the limit.
		}
		if u.UsedMillis >= max(farFactor*u.RequestedMillis, u.RequestedMillis+farMillis) {
			found = append(found, u)
		}
	}
	hidden := func(u underRequest) int64 { return int64(u.Pods) * (u.UsedMillis - u.RequestedMillis) }
	slices.SortFunc(found, func(a, b underRequest) int {
		return cmp.Or(cmp.Compare(hidden(b), hidden(a)), cmp.Compare(fmt.Sprint(a.workload), fmt.Sprint(b.workload)))
	})
	return found
}

// pattern returns the one name, or what all start with and a star.
func pattern(names []string) string {
	first, last := slices.Min(names), slices.Max(names)
	if first == last {
		return first
	}
	shared := 0
	for shared < len(first) && first[shared] == last[shared] {
		shared++
	}
	return first[:shared] + "*"
}

// samplesOf returns a pod's samples by container, or one under "" if it requests CPU as a whole.
func samplesOf(pod *corev1.Pod, used map[string]int64) map[string]sample {
	if len(used) == 0 {
		return nil
	}
	of := func(r *corev1.ResourceRequirements, used int64) sample {
		return sample{r.Requests.Cpu().MilliValue(), r.Limits.Cpu().MilliValue(), used}
	}
	if whole := pod.Spec.Resources; whole != nil && !whole.Requests.Cpu().IsZero() {
		var sum int64
		for _, millis := range used {
			sum += millis
		}
		return map[string]sample{"": of(whole, sum)}
	}
	samples := map[string]sample{}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if millis, measured := used[c.Name]; measured {
			samples[c.Name] = of(&c.Resources, millis)
		}
	}
	return samples
}

// workloadOf names what a person edits, so a Deployment and not its ReplicaSet.
func workloadOf(pod *corev1.Pod) workload {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return workload{Namespace: pod.Namespace, Kind: "Pod", Name: pod.Name}
	}
	if name, cut := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); cut && owner.Kind == "ReplicaSet" {
		return workload{Namespace: pod.Namespace, Kind: "Deployment", Name: name}
	}
	return workload{Namespace: pod.Namespace, Kind: owner.Kind, Name: owner.Name}
}
