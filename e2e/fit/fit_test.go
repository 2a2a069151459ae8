package fit_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"spillway.sh/spillway/e2e/internal/lab"
	"spillway.sh/spillway/internal/reason"
)

const podsPerCluster = 60

var (
	pairs = flag.Int("fit.pairs", 10*podsPerCluster, "least number of pod and cluster pairs to compare")
	seed  = flag.Uint64("fit.seed", 1, "seed of the generated clusters")
)

// fitsWithClaims is counted among fits too.
const fits, fitsWithClaims reason.Reason = "fits", "fits with resource claims"

// outcomes must all occur, or the generator has stopped testing one.
var outcomes = []reason.Reason{
	fits, reason.InsufficientResource, reason.TooManyPods, reason.HostPortInUse, reason.NodeUnschedulable,
	reason.TaintNotTolerated, reason.NodeAffinityUnmet, reason.PodAffinityUnmet, reason.PodAntiAffinityConflict,
	reason.RepelledByPod, reason.SpreadLabelMissing, reason.SpreadSkewExceeded, reason.VolumeOutOfReach,
	reason.NoVolumeForClaim, reason.DiskInUse, reason.AttachLimitReached,
	reason.ClaimUnusable, reason.ClaimUnbound, reason.ClaimInUse,
	reason.DevicesUnavailable, reason.DevicesOutOfReach, reason.DeviceClassMissing, reason.DeviceSearchFailed,
}

func TestMain(m *testing.M) { lab.Main(m) }

func TestFitAgreesWithKubernetes(t *testing.T) {
	l := lab.New(t, lab.NoScheduler, lab.NoControllers, lab.NoInstall, lab.NoKubelet)
	installShared(l)
	model, scheduler := buildJudge(l), newOracle(l)

	seen := map[reason.Reason]int{}
	clusters, compared := (*pairs+podsPerCluster-1)/podsPerCluster, 0
	for i := range uint64(clusters) {
		t.Run(fmt.Sprint("cluster-", i), func(t *testing.T) {
			w := newWorld(*seed, i, minorVersion(l))
			for range podsPerCluster {
				w.addPendingPod()
			}
			w.install(l.For(t))
			compareWithScheduler(l.For(t), model, scheduler, seen)
			compared++
		})
	}
	t.Run("daemons", func(t *testing.T) { compareWithDaemonSetController(l.For(t), model) })

	verdicts := 0
	for _, outcome := range outcomes {
		verdicts += seen[outcome]
	}
	for _, outcome := range append(outcomes, fitsWithClaims) {
		t.Logf("%6d %s", seen[outcome], outcome)
		if seen[outcome] == 0 && compared == clusters { // Not when -run picks one cluster.
			t.Errorf("no generated pod and node gave %s", outcome)
		}
	}
	t.Logf("compared %d pod and cluster pairs in %d clusters: %d verdicts on a node", compared*podsPerCluster, compared, verdicts)
}

func minorVersion(l *lab.Lab) int {
	info, err := l.Clientset.Discovery().ServerVersion()
	l.Must(err)
	minor, err := strconv.Atoi(cmp.Or(info.EmulationMinor, info.Minor))
	l.Must(err)
	return minor
}

func compareWithScheduler(l *lab.Lab, model judge, scheduler oracle, seen map[reason.Reason]int) {
	answers := scheduler.ask(l)
	stored, judgements := model.ask(l)
	if len(answers) != podsPerCluster || len(judgements) != podsPerCluster {
		l.T.Fatalf("got %d answers and %d judgements for %d pods", len(answers), len(judgements), podsPerCluster)
	}
	for _, p := range stored.Pods.Items {
		answer, pending := answers[p.Name]
		if !pending {
			continue
		}
		j := judgements[p.Name]
		var faults []string
		for _, node := range stored.Nodes.Items {
			v := j.Nodes[node.Name]
			if v.Reason == "" {
				v.Reason = fits
			}
			seen[v.Reason]++
			if answer.fits(node.Name) != (v.Reason == fits) {
				faults = append(faults, node.Name+": "+v.Text)
			}
			if v.Reason == fits && len(p.Spec.ResourceClaims) > 0 {
				seen[fitsWithClaims]++
			}
		}
		if answer.waitsForClaim() && j.Waits == "" || answer.fitsAny() && j.Waits != "" {
			faults = append(faults, fmt.Sprintf("waits: %q", j.Waits))
		}
		if len(faults) > 0 {
			l.T.Errorf("pod %s/%s %v\nmodel: %q\nscheduler: %s\n%s", p.Namespace, p.Name, p.Labels, faults, answer, asYAML(l, &p.Spec))
			logDevices(l, stored, &p)
		}
	}
}

// logDevices shows the claims of a pod that has some, and the devices that they could get.
func logDevices(l *lab.Lab, stored *objects, p *corev1.Pod) {
	if len(p.Spec.ResourceClaims) == 0 {
		return
	}
	for _, claim := range stored.ResourceClaims.Items {
		named := slices.ContainsFunc(p.Spec.ResourceClaims, func(c corev1.PodResourceClaim) bool { return ptr.Deref(c.ResourceClaimName, "") == claim.Name })
		if named || metav1.IsControlledBy(&claim, p) {
			l.T.Logf("its claim %s:\n%s", claim.Name, asYAML(l, &claim.Spec))
		} else if claim.Status.Allocation != nil {
			l.T.Logf("in use: %v", claim.Status.Allocation.Devices.Results[0].String())
		}
	}
	for _, slice := range stored.Slices.Items {
		l.T.Logf("published: %v", slice.Spec.String())
	}
}

func asYAML[T any](l *lab.Lab, spec *T) []byte {
	text, err := yaml.Marshal(spec)
	l.Must(err)
	return text
}

// compareWithDaemonSetController checks that each DaemonSet gets its pods where
// the model says, and that the model's pod fares like the real ones.
func compareWithDaemonSetController(l *lab.Lab, model judge) {
	w := newWorld(*seed, 0, minorVersion(l))
	for _, key := range conditionTaints {
		w.addNode()
		w.nodes[len(w.nodes)-1].Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
	}
	var sets []*appsv1.DaemonSet
	for range 40 {
		sets = append(sets, w.daemonSet())
	}
	w.install(l)
	each(l, sets, create)
	runDaemonSetController(l)

	stored, judgements := model.ask(l)
	for _, ds := range sets {
		j := judgements[ds.Name]
		var want, got []string
		for _, p := range stored.Pods.Items {
			if !metav1.IsControlledBy(&p, ds) {
				continue
			}
			node := p.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values[0]
			want = append(want, node)
			if made := judgements[p.Name]; !maps.Equal(made.Requests, j.Requests) || made.Nodes[node].Reason != j.Nodes[node].Reason {
				l.T.Errorf("%s on %s: the model's pod requests %v and gets %q, the real one %v and %q\n%s",
					ds.Name, node, j.Requests, j.Nodes[node].Text, made.Requests, made.Nodes[node].Text, asYAML(l, &ds.Spec.Template.Spec))
			}
		}
		for node, v := range j.Nodes {
			if v.RunsOn {
				got = append(got, node)
			}
		}
		slices.Sort(want)
		if slices.Sort(got); !slices.Equal(got, want) {
			l.T.Errorf("%s: the model runs it on %v, the controller on %v\n%s", ds.Name, got, want, asYAML(l, &ds.Spec.Template.Spec))
		}
	}
}

// runDaemonSetController returns once each DaemonSet has all its pods: the
// controller writes a status only after creating them.
func runDaemonSetController(l *lab.Lab) {
	controller, err := l.StartProcess("daemonset-controller", nil, filepath.Join(l.Tools.Kubernetes, "kube-controller-manager"),
		"--kubeconfig="+l.Kubeconfig, "--controllers=daemonset-controller", "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=500", "--kube-api-burst=500")
	l.Must(err)
	defer controller.Kill()
	l.Must(controller.WaitFor(l.T.Context(), func() error {
		var sets appsv1.DaemonSetList
		if err := l.Client.List(l.T.Context(), &sets); err != nil {
			return err
		}
		for _, ds := range sets.Items {
			if s := ds.Status; s.ObservedGeneration == 0 || s.CurrentNumberScheduled != s.DesiredNumberScheduled {
				return fmt.Errorf("%s has %d of %d pods", ds.Name, s.CurrentNumberScheduled, s.DesiredNumberScheduled)
			}
		}
		return nil
	}))
}
