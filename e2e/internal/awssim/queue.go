package awssim

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// QueueName names the account's one SQS queue, which gets all its events.
const QueueName = "spillway-interruptions"

// Message is an entry in the queue.
type Message struct {
	ID, Body string
	Receives int

	hiddenUntil time.Time
}

// Receipt is the handle of the message's latest delivery.
func (m Message) Receipt() string { return m.ID + "#" + strconv.Itoa(m.Receives) }

func (a *Account) send(body string) { a.queue = append(a.queue, Message{ID: a.newUUID(), Body: body}) }

// Send puts any text in the queue.
func (s *Sim) Send(body string) { s.write(func(a *Account) { a.send(body) }) }

// Queued lists the messages that nobody has deleted, hidden ones included.
func (s *Sim) Queued() (messages []Message) {
	s.read(func(a *Account) { messages = slices.Clone(a.queue) })
	return messages
}

// CanReceive reports whether a message is visible.
func (s *Sim) CanReceive() (visible bool) {
	s.read(func(a *Account) {
		visible = slices.ContainsFunc(a.queue, func(m Message) bool { return !m.hiddenUntil.After(a.Now) })
	})
	return visible
}

// ReceiveMessages delivers up to limit visible messages, and hides them for a while.
func (a *Account) ReceiveMessages(limit int, visibility time.Duration) (received []Message) {
	for i := range a.queue {
		if m := &a.queue[i]; len(received) < limit && !m.hiddenUntil.After(a.Now) {
			m.Receives++
			m.hiddenUntil = a.Now.Add(visibility)
			received = append(received, *m)
		}
	}
	return received
}

// DeleteMessage succeeds with the receipt of an earlier delivery too, but then deletes nothing.
func (a *Account) DeleteMessage(receipt string) error {
	if !strings.Contains(receipt, "#") {
		return Errorf("ReceiptHandleIsInvalid", "The input receipt handle %q is not a valid receipt handle.", receipt)
	}
	a.queue = slices.DeleteFunc(a.queue, func(m Message) bool { return m.Receipt() == receipt })
	return nil
}
