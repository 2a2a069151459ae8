package aws

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	"spillway.sh/spillway/scaler/internal/cloud"
)

func TestSDKDoesNotRepeatACallOnceThePermitIsGone(t *testing.T) {
	var attempts atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		attempts.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer server.Close()
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ENDPOINT_URL_AUTO_SCALING": server.URL, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
		"AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	provider, err := New(t.Context(), func() error {
		if attempts.Load() > 0 {
			return errors.New("deposed")
		}
		return nil
	}, func(string, *cloud.Fault) {})
	if err != nil {
		t.Fatal(err)
	}
	err = provider.CompleteHook(t.Context(), "web", "drain", "i-0123456789abcdef0")
	if fault := cloud.FaultOf(err); attempts.Load() != 1 || fault == nil || fault.Message != "deposed" {
		t.Errorf("%d attempts ended in %v", attempts.Load(), err)
	}
}
