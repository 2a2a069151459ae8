package cluster

import (
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// rests returns how long the connection waits before each batch, on a made-up clock.
func rests(t *testing.T, batches []int) (waited []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		go func() {
			for _, size := range batches {
				_, _ = far.Write(make([]byte, size))
			}
		}()
		conn, buffer := &batchingConn{Conn: near}, make([]byte, 1000)
		for _, size := range batches {
			began := time.Now()
			for size > 0 {
				n, err := conn.Read(buffer)
				if size -= n; err != nil {
					t.Fatal(err)
				}
			}
			waited = append(waited, time.Since(began))
		}
	})
	return waited
}

func TestConnectionRestsLessWhenMoreArrives(t *testing.T) {
	const small, large = 2500, largeBatch + 1
	got := rests(t, []int{small, small, large, large, small, small, small})
	if want := []time.Duration{0, batchGap, batchGap, batchGap / 2, batchGap / 4, batchGap / 2, batchGap}; !slices.Equal(got, want) {
		t.Errorf("it rested %v, want %v", got, want)
	}
}
