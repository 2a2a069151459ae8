package fit

import (
	"fmt"
	"maps"
	"runtime"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/internal/reason"
)

type amounts = map[corev1.ResourceName]int64

func TestRequests(t *testing.T) {
	const sidecar = "{name: s, restartPolicy: Always, resources: {requests: {cpu: 200m}}}"
	const setup = "{name: i, resources: {requests: {cpu: 2}}}"
	resized := func(why string) string {
		return "{conditions: [{type: PodResizePending, status: 'True', reason: " + why + "}]," +
			"containerStatuses: [{name: c, resources: {requests: {cpu: 1, memory: 9}}}]}"
	}
	for name, c := range map[string]struct {
		spec, status string
		want         amounts
	}{
		"none":                {"", "{}", amounts{}},
		"extended":            {requesting("a.io/gpu: 2, b.io/none: 0, ephemeral-storage: 1Ki"), "{}", amounts{"a.io/gpu": 2, "ephemeral-storage": 1024}},
		"init before sidecar": {requesting("cpu: 1") + ", initContainers: [" + setup + "," + sidecar + "]", "{}", amounts{"cpu": 2000}},
		"init after sidecar":  {requesting("cpu: 1") + ", initContainers: [" + sidecar + "," + setup + "]", "{}", amounts{"cpu": 2200}},
		"pod level, overhead": {requesting("cpu: 1, memory: 5") + ", resources: {requests: {cpu: 3}}, overhead: {cpu: 10m}", "{}", amounts{"cpu": 3010, "memory": 5}},
		"resize deferred":     {requesting("cpu: 2, memory: 5"), resized("Deferred"), amounts{"cpu": 2000, "memory": 9}},
		"resize infeasible":   {requesting("cpu: 2, memory: 5"), resized("Infeasible"), amounts{"cpu": 1000, "memory": 9}},
	} {
		t.Run(name, func(t *testing.T) {
			p := apiPod("web", c.spec)
			p.Status = *parse[corev1.PodStatus](c.status)
			requests := NewPod(p).Requests()
			if diff := cmp.Diff(c.want, maps.Collect(requests.All())); diff != "" {
				t.Error(diff)
			}
			for resource, value := range c.want {
				if got := requests.Get(resource); got != value {
					t.Errorf("Get(%s) = %d, want %d", resource, got, value)
				}
			}
		})
	}
}

func TestAlikePodsAreOnePointer(t *testing.T) {
	spec := requesting("cpu: 1") + ", " + avoiding("web", hostKey) + ", tolerations: [{key: a}], "
	pods := make([]*Pod, 8)
	var group sync.WaitGroup
	for i := range pods {
		group.Go(func() {
			p := apiPod("web", spec+fmt.Sprintf("volumes: [{name: token-%d, projected: {}}]", i))
			p.Name = fmt.Sprint("web-", i)
			if i%2 == 0 {
				p.Spec.NodeName = p.Name
				p.Status = *parse[corev1.PodStatus]("{phase: Running, containerStatuses: [{name: c, resources: {requests: {cpu: 1000m}}}]}")
			}
			pods[i] = NewPod(p)
		})
	}
	group.Wait()
	for i, p := range pods {
		if p != pods[0] {
			t.Errorf("pod %d has a pointer of its own", i)
		}
	}
}

func TestPodsThatDifferAreNot(t *testing.T) {
	elsewhere, terminating := apiPod("web", ""), apiPod("web", "")
	elsewhere.Namespace, terminating.DeletionTimestamp = "other", &metav1.Time{}
	seen := map[*Pod]string{NewPod(elsewhere): "namespace", NewPod(terminating): "terminating", pod("db", ""): "labels"}
	for _, spec := range []string{
		"", requesting("cpu: 1m"), requesting("memory: 1"), requesting("a.io/gpu: 1"), requesting("b.io/gpu: 1"),
		"nodeSelector: {a: bc}", "nodeSelector: {ab: c}", "tolerations: [{key: a}]", "tolerations: [{value: a}]",
		"affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: []}}}",
		seeking("web", zoneKey), avoiding("web", zoneKey), avoiding("db", zoneKey),
		spreading("web", zoneKey, ""), spreading("web", zoneKey, "minDomains: 2"),
		mounting("a"), mounting("b"), "volumes: [{name: v, awsElasticBlockStore: {volumeID: a}}]",
		"containers: [{name: c, ports: [{hostPort: 1}]}]", "containers: [{name: c, ports: [{hostPort: 1, hostIP: 127.0.0.1}]}]",
		"resourceClaims: [{name: gpu}]",
	} {
		p := pod("web", spec)
		if other, same := seen[p]; same {
			t.Errorf("%q and %q give one pod", spec, other)
		}
		seen[p] = spec
	}
	if len(seen) < 24 || !NewPod(terminating).Terminating() {
		t.Errorf("got %d different pods, and Terminating is %t", len(seen), NewPod(terminating).Terminating())
	}
}

func collected(t *testing.T, what string, gone func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !gone(); runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatalf("%s is still held", what)
		}
	}
}

func TestPodsHoldNoMemoryOnceUnused(t *testing.T) {
	source := apiPod("short-lived", avoiding("short-lived", hostKey)+", nodeSelector: {short: lived}")
	p, sourceRef := NewPod(source), weak.Make(source)
	source.Labels["app"] = "changed"
	collected(t, "the API object", func() bool { return sourceRef.Value() == nil })
	if got := p.Labels()["app"]; got != "short-lived" {
		t.Errorf("the label changed with the API object's, to %q", got)
	}

	id, rulesID := p.digest(), p.rules.id
	collected(t, "the pod", func() bool { return !podPool.has(id) && !rulesPool.has(rulesID) })
}

func (p *pool[T]) has(key digest) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, ok := p.values[key]
	return ok
}

func TestLocal(t *testing.T) {
	for spec, local := range map[string]bool{
		"":                            true,
		avoiding("web", zoneKey):      true,
		seeking("web", zoneKey):       false,
		spreading("web", zoneKey, ""): false,
		"topologySpreadConstraints: [{whenUnsatisfiable: ScheduleAnyway}]": true,
	} {
		if got := pod("web", spec).Local(); got != local {
			t.Errorf("Local() = %t for %q", got, spec)
		}
	}
}

func TestUnmodelledPodsFitNowhere(t *testing.T) {
	c := NewCluster(Environment{})
	h := c.Add(node("n", "a"), nil)
	for _, spec := range []string{
		"resourceClaims: [{name: gpu}]",
		"schedulingGroup: {}",
		"volumes: [{name: v, iscsi: {iqn: x}}]",
		avoiding("'not a label'", hostKey),
	} {
		p := pod("web", spec)
		want(t, p.NotModelled(), reason.NotModelled)
		want(t, c.Waits(p), reason.NotModelled)
		want(t, c.Check(p, h), reason.NotModelled)
	}
}

func daemon(spec string) *Pod {
	p := apiPod("daemon", spec)
	return NewDaemonPod(&appsv1.DaemonSet{ObjectMeta: p.ObjectMeta, Spec: appsv1.DaemonSetSpec{
		Template: corev1.PodTemplateSpec{ObjectMeta: p.ObjectMeta, Spec: p.Spec},
	}})
}

func TestRunsOn(t *testing.T) {
	const noNetwork = "{taints: [{key: node.kubernetes.io/network-unavailable, effect: NoSchedule}]}"
	for _, c := range []struct {
		daemon, node string
		want         bool
	}{
		{requesting("cpu: 100"), "{unschedulable: true}", true},
		{"", "{taints: [{key: gpu, effect: NoSchedule}]}", false},
		{"", "{taints: [{key: gpu, effect: PreferNoSchedule}]}", true},
		{"", noNetwork, false},
		{"hostNetwork: true", noNetwork, true},
		{"nodeSelector: {gpu: a100}", "{}", false},
		{"nodeName: n1", "{}", true},
		{"nodeName: n2", "{}", false},
	} {
		n := apiNode("n1", "a")
		n.Spec = *parse[corev1.NodeSpec](c.node)
		if got := RunsOn(daemon(c.daemon), NewNode(n)); got != c.want {
			t.Errorf("RunsOn(%q, %q) = %t", c.daemon, c.node, got)
		}
	}
}

func TestDaemonRequestsComeFromLimits(t *testing.T) {
	d := daemon("containers: [{name: c, resources: {limits: {cpu: 2, a.io/gpu: 1}, requests: {cpu: 1}}}], resources: {limits: {cpu: 3, memory: 7}}")
	if diff := cmp.Diff(amounts{"cpu": 1000, "memory": 7, "a.io/gpu": 1}, maps.Collect(d.Requests().All())); diff != "" {
		t.Error(diff)
	}
}
