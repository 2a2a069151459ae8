package peerbench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// putsPerTransaction stays under etcd's limits of 128 operations and 1.5 MiB.
const putsPerTransaction = 100

// store writes objects straight into etcd, as the API server would have stored
// them. Through the API server, 30,000 pods take many minutes of CPU.
type store struct {
	url     string
	created metav1.Time
	encoder runtime.Encoder
	puts    []operation
	// err is the first failure, after which nothing is written.
	err error
}

type operation struct {
	Put keyValue `json:"requestPut"`
}

type keyValue struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
}

func newStore(url string, created metav1.Time) *store {
	return &store{url: url, created: created, encoder: protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)}
}

// put gives object a new UID. folder is the API server's name for the resource in etcd.
func (s *store) put(ctx context.Context, folder string, object client.Object) {
	if s.err != nil {
		return
	}
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	if s.err = err; err != nil {
		return
	}
	object.GetObjectKind().SetGroupVersionKind(kinds[0])
	object.SetUID(uuid.NewUUID())
	object.SetResourceVersion("")
	object.SetCreationTimestamp(s.created)
	value, err := runtime.Encode(s.encoder, object)
	key := path.Join("/registry", folder, object.GetNamespace(), object.GetName())
	s.puts, s.err = append(s.puts, operation{keyValue{[]byte(key), value}}), err
	if len(s.puts) == putsPerTransaction {
		s.err = s.flush(ctx)
	}
}

func (s *store) flush(ctx context.Context) error {
	if s.err != nil {
		return s.err
	}
	body, err := json.Marshal(map[string][]operation{"success": s.puts})
	if err != nil {
		return err
	}
	s.puts = nil
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/v3/kv/txn", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("write to etcd: %s: %s", response.Status, answer)
	}
	return err
}
