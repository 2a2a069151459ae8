package step

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/internal/apiclock"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// List is what to do and what to say. Except for a Termination, a step is in every plan until its effect is seen.
type List struct {
	Resizes       []Resize
	Terminations  []Termination
	Evictions     []Eviction
	Protections   []Protection
	Suspensions   []Suspension
	Receipts      []Receipt
	NodeEdits     []NodeEdit
	NodeDeletions []NodeDeletion
	// Hooks are to be completed. Heartbeats are the hooks that must not time out, because their nodes still drain.
	Hooks, Heartbeats []Hook
	Releases          []Release
	Annotations       []Annotation
	// Tolerations are the pods to let past the taint of mode Block, and Blocked those that go on waiting behind it.
	Tolerations, Blocked []*snapshot.Pod
	// Overdue are those of Tolerations whose longest wait has ended. The others go early.
	Overdue []*snapshot.Pod
	Events  []Event

	// Refresh are the groups to read before the next plan, and Follow those to read often.
	Refresh, Follow []cloud.Target
	// Inspect are the groups of which to ask whether they have an instance refresh.
	Inspect []cloud.Target
	// UsageAge is how old the figures from metrics.k8s.io may get. Zero means that they are not needed.
	UsageAge time.Duration
	// Wake is when a wait ends that should not be left to the next scan. Zero means never.
	Wake time.Time
	// Attentive is true while any change to a pod may change the plan.
	Attentive bool
	// Waiting counts the held and the unschedulable pods by what was decided for them.
	Waiting map[reason.Reason]int
}

// Verdict is whether a node is bought for a waiting pod.
type Verdict struct {
	Event

	// Group is the one that grows for the pod, if any does.
	Group   string
	Outlook Outlook
	// Coming is a group of which a node is on its way that the pod can run on.
	Coming string
}

// Outlook says whether waiting will bring a pod a node.
type Outlook int

// The outlooks.
const (
	// NodeMayCome means that something which passes, such as a limit or a delay, stands in the way.
	NodeMayCome Outlook = iota
	NodeComing
	NoNodeCanCome
)

// Builder is a List in the making.
type Builder struct {
	List
	Clock

	Nodes    Edits
	Verdicts []Verdict
	// Rationed says, by group, that pressureLimitPercent keeps it from buying a node that it needs.
	Rationed map[string]*Refusal
	// Timers are for the next plan.
	Timers   Timers
	previous Timers
}

// NewBuilder starts a plan, given the last one's timers.
func NewBuilder(now apiclock.Span, previous Timers) *Builder {
	return &Builder{
		Clock: Clock{Span: now, Now: now.Earliest}, Nodes: Edits{}, Rationed: map[string]*Refusal{}, Timers: make(Timers, len(previous)), previous: previous,
	}
}

// Finish returns the list, with the node edits and the verdicts in it.
func (b *Builder) Finish() List {
	list := b.List
	list.NodeEdits, list.Waiting = b.Nodes.list(), map[reason.Reason]int{}
	for _, verdict := range b.Verdicts {
		list.Waiting[verdict.Reason]++
		list.Events = append(list.Events, verdict.Event)
	}
	return list
}

// Tell adds a normal event.
func (b *Builder) Tell(about corev1.ObjectReference, why reason.Reason, message string) {
	b.Events = append(b.Events, Event{About: about, Reason: why, Message: message})
}

// Warn adds a warning event.
func (b *Builder) Warn(about corev1.ObjectReference, why reason.Reason, message string) {
	b.Events = append(b.Events, Event{About: about, Warning: true, Reason: why, Message: message})
}

// WakeAt asks for a plan at t, unless that has passed.
func (b *Builder) WakeAt(t time.Time) {
	if !b.Passed(t) && (b.Wake.IsZero() || t.Before(b.Wake)) {
		b.Wake = t
	}
}

// The ages at which figures from metrics.k8s.io are asked for.
const (
	// UsageUrgent is for while pods wait for them.
	UsageUrgent = 5 * time.Second
	// UsageAtHand is for while a decision may soon need them.
	UsageAtHand = time.Minute
)

// WantUsage asks for figures from metrics.k8s.io that are no older than age.
func (b *Builder) WantUsage(age time.Duration) {
	if b.UsageAge == 0 || age < b.UsageAge {
		b.UsageAge = age
	}
	b.Attentive = b.Attentive || age == UsageUrgent
}
