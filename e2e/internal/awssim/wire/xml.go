package wire

import (
	"bytes"
	"encoding/xml"
	"strconv"
	"time"
)

// element is an XML element. The zero value is left out of the document.
type element struct {
	name, text string
	children   []element
}

func node(name string, children ...element) element { return element{name: name, children: children} }

func text[S ~string](name string, value S) element { return element{name: name, text: string(value)} }

func number(name string, n int) element { return text(name, strconv.Itoa(n)) }

func decimal(name string, f float64) element { return text(name, strconv.FormatFloat(f, 'f', -1, 64)) }

func boolean(name string, b bool) element { return text(name, strconv.FormatBool(b)) }

func timestamp(name string, t time.Time) element {
	return when(!t.IsZero(), text(name, t.UTC().Format("2006-01-02T15:04:05.000Z")))
}

func optional[S ~string](name string, value S) element { return when(value != "", text(name, value)) }

func when(present bool, e element) element {
	if !present {
		return element{}
	}
	return e
}

func each[T any](values []T, encode func(T) element) []element {
	elements := make([]element, len(values))
	for i, v := range values {
		elements[i] = encode(v)
	}
	return elements
}

// texts is a list of strings, left out if it is empty.
func texts(name, entry string, values ...string) element {
	return when(len(values) > 0, node(name, each(values, func(v string) element { return text(entry, v) })...))
}

func (e element) document() []byte {
	b := bytes.NewBufferString(xml.Header)
	e.write(b)
	return b.Bytes()
}

func (e element) write(b *bytes.Buffer) {
	if e.name == "" {
		return
	}
	b.WriteString("<" + e.name + ">")
	_ = xml.EscapeText(b, []byte(e.text)) // a Buffer does not fail
	for _, child := range e.children {
		child.write(b)
	}
	b.WriteString("</" + e.name + ">")
}
