package certs

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const day = 24 * time.Hour

// world is a Secret, a registration and one replica.
type world struct {
	facts

	t    *testing.T
	data map[string][]byte
}

func installed(t *testing.T) *world {
	w := &world{t: t, facts: facts{now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), hosts: []string{"hook.ns.svc"}}}
	w.expect(addCA, issueLeaf)
	return w
}

// pass does what the keeper does, short of writing the registration.
func (w *world) pass() (stored, []step) {
	w.t.Helper()
	s, steps, err := rotate(readStored(w.data, w.now), w.facts)
	if err != nil {
		w.t.Fatal(err)
	}
	w.data, w.serving = s.writeOver(w.data), s.leaf
	return s, steps
}

func (w *world) expect(want ...step) {
	w.t.Helper()
	s, got := w.pass()
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Fatal(diff)
	}
	w.registered = s.bundle
	if s.bundle.issuer(s.leaf, w.now) == nil || !s.leaf.covers(w.hosts) {
		w.t.Fatal("the leaf is of no use")
	}
}

func (w *world) wait(d time.Duration) *world {
	w.now = w.now.Add(d)
	return w
}

func (w *world) expectChangeOfCA() {
	w.t.Helper()
	w.expect(startWait)
	w.wait(trustWait - time.Second).expect()
	w.wait(time.Second).expect(issueLeaf, startWait)
	w.wait(retireWait - time.Second).expect()
	w.wait(time.Second).expect(retireCAs)
	w.expect()
}

func TestLeafIsRenewedAtTwoThirdsOfItsLife(t *testing.T) {
	w := installed(t)
	w.wait(243 * day).expect()
	w.wait(day).expect(issueLeaf)
}

func TestCAIsRenewedWithOverlap(t *testing.T) {
	w := installed(t)
	w.wait(1216 * day).expect(issueLeaf)
	w.wait(day).expect(addCA)
	w.expectChangeOfCA()
}

func TestEverythingExpiredWhileTheClusterWasOff(t *testing.T) {
	w := installed(t).wait(2 * caLifetime)
	w.expect(addCA, issueLeaf)
	w.expect()
}

func TestWaitCountsOnlyWhileTheNewCAIsRegistered(t *testing.T) {
	w := installed(t)
	old := w.registered
	w.data = nil
	w.expect(keepServing, addCA)
	w.registered = old
	w.wait(day).expect()
	w.expect(startWait)
	w.registered = nil
	w.wait(day).expect(cancelWait)
	w.expectChangeOfCA()
}

func TestDamagedSecret(t *testing.T) {
	other := installed(t).data
	for name, c := range map[string]struct {
		damage    map[string][]byte
		want      []step
		changesCA bool
	}{
		"no leaf":         {map[string][]byte{"tls.crt": nil}, []step{issueLeaf}, false},
		"another's key":   {map[string][]byte{"tls.key": other["tls.key"]}, []step{issueLeaf}, false},
		"another's leaf":  {map[string][]byte{"tls.crt": other["tls.crt"], "tls.key": other["tls.key"]}, []step{issueLeaf}, false},
		"a broken time":   {map[string][]byte{"since": []byte("noon")}, nil, false},
		"a time in 2999":  {map[string][]byte{"since": []byte("2999-01-01T00:00:00Z")}, nil, false},
		"no CA key":       {map[string][]byte{"ca.key": nil}, []step{addCA}, true},
		"a broken bundle": {map[string][]byte{"ca.crt": []byte("-----BEGIN")}, []step{keepServing, addCA}, true},
		"all replaced":    {other, []step{keepServing}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := installed(t)
			maps.Copy(w.data, c.damage)
			w.expect(c.want...)
			if c.changesCA {
				w.expectChangeOfCA()
			}
		})
	}
}

func TestReplicasWithDifferentHostsAgree(t *testing.T) {
	w := installed(t)
	first := w.hosts
	w.hosts = []string{"127.0.0.1", "::1", "Laptop.example"}
	w.expect(issueLeaf)
	w.hosts = first
	w.expect()
}

// Replicas of other versions read what we write.
func TestStoredFormat(t *testing.T) {
	w := installed(t)
	w.data["ca.key"], w.data["future"] = nil, []byte("kept")
	w.expect(addCA)
	w.expect(startWait)
	want := []string{"ca.crt", "ca.key", "future", "since", "tls.crt", "tls.key"}
	if got := slices.Sorted(maps.Keys(w.data)); !slices.Equal(got, want) || string(w.data["since"]) != "2026-01-01T00:00:00Z" {
		t.Errorf("keys %q, since %q", got, w.data["since"])
	}
}

// Two replicas live through all kinds of damage to the Secret. Whatever either
// serves must be trusted both by the registration and by an API server that
// has not yet seen its last change.
func TestServedLeafIsAlwaysTrusted(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	keys := []string{"ca.crt", "ca.key", "tls.crt", "tls.key", "since"}
	for run := range 8 {
		w := installed(t)
		serving := [2]*pair{w.serving, w.serving}
		for round := range 60 {
			pauses := []time.Duration{time.Second, trustWait, retireWait}
			if len(w.registered) == 1 { // The keeper does not sleep long during a change of CA.
				pauses = append(pauses, 100*day, 100*day, 100*day)
			}
			w.wait(pauses[random.IntN(len(pauses))])
			switch random.IntN(10) {
			case 0:
				w.data = nil
			case 1:
				w.data[keys[random.IntN(len(keys))]] = []byte("broken")
			case 2:
				maps.Copy(w.data, installed(t).data)
			}
			lagging := w.registered
			// Each write wakes both replicas again.
			for _, replica := range slices.Concat(random.Perm(2), random.Perm(2)) {
				w.serving = serving[replica]
				s, steps := w.pass()
				serving[replica], w.registered = s.leaf, s.bundle
				for _, leaf := range serving {
					if w.registered.issuer(leaf, w.now) == nil || lagging.issuer(leaf, w.now) == nil {
						t.Fatalf("run %d, round %d: at %v a leaf that ends %v is not trusted after %q", run, round, w.now, leaf.Leaf.NotAfter, steps)
					}
				}
			}
		}
	}
}
