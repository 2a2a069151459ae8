package cluster

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A list in protobuf is a prefix and a runtime.Unknown, whose raw field holds the list's metadata and then its items.
const (
	protobufPrefix = "k8s\x00"

	fieldRaw                  protowire.Number = 2
	fieldMetadata, fieldItems protowire.Number = 1, 2

	// maxItemBytes is far above what etcd stores.
	maxItemBytes = 64 << 20
)

// readList calls each with one encoded item at a time, which it must not keep.
// client-go would hold the whole answer, and then all of its objects too.
func readList(body io.Reader, each func(item []byte) error) (list metav1.ListMeta, err error) {
	r := bufio.NewReaderSize(body, 256<<10) // HTTP/2 acknowledges each read with a write.
	left, err := openEnvelope(r)
	if err != nil {
		return list, err
	}
	var value []byte
	for left > 0 {
		f, err := nextField(r)
		if err != nil {
			return list, err
		}
		if left -= f.header + f.size; left < 0 || f.size > maxItemBytes {
			return list, fmt.Errorf("the list's field %d cannot have %d bytes", f.number, f.size)
		}
		value = slices.Grow(value[:0], f.size)[:f.size]
		switch _, err = io.ReadFull(r, value); {
		case err != nil:
		case f.number == fieldMetadata:
			err = list.Unmarshal(value)
		case f.number == fieldItems:
			err = each(value)
		}
		if err != nil {
			return list, err
		}
	}
	return list, nil
}

// openEnvelope skips to the list itself, and returns its size.
func openEnvelope(r *bufio.Reader) (int, error) {
	prefix := make([]byte, len(protobufPrefix))
	if _, err := io.ReadFull(r, prefix); err != nil || string(prefix) != protobufPrefix {
		return 0, cmp.Or(err, errors.New("the list is not in protobuf"))
	}
	for {
		f, err := nextField(r)
		if err != nil || f.number == fieldRaw {
			return f.size, err
		}
		if _, err := r.Discard(f.size); err != nil {
			return 0, err
		}
	}
}

// field is the header of a length-delimited field. Lists and their envelope have no other kind.
type field struct {
	number       protowire.Number
	header, size int
}

func nextField(r *bufio.Reader) (field, error) {
	tag, err := binary.ReadUvarint(r)
	if err != nil {
		return field{}, err
	}
	size, err := binary.ReadUvarint(r)
	number, kind := protowire.DecodeTag(tag)
	if err == nil && (kind != protowire.BytesType || size > math.MaxInt/2) {
		err = fmt.Errorf("the list's field %d is malformed", number)
	}
	return field{number, protowire.SizeVarint(tag) + protowire.SizeVarint(size), int(size)}, err
}
