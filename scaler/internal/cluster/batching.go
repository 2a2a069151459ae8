package cluster

import (
	"context"
	"net"
	"time"

	"k8s.io/client-go/rest"
)

const (
	// batchGap is the longest that a reading waits for others. Plans are further apart than that.
	batchGap = 250 * time.Millisecond
	// largeBatch is half of a socket's first receive window, past which the sender would have to wait.
	largeBatch = 32 << 10
)

// inBatches returns a config with a connection of its own, on which events arrive in batches.
// A large cluster has dozens of readings a second, and to wake for one costs far more than to read it.
func inBatches(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &batchingConn{Conn: conn}, nil
	}
	return config
}

// batchingConn rests once it has read all that there was. Large batches shorten the rest, so it keeps up with any rate.
type batchingConn struct {
	net.Conn

	batch  int
	hurry  int // how often the rest is halved
	rested time.Time
}

func (c *batchingConn) Read(p []byte) (int, error) {
	time.Sleep(time.Until(c.rested))
	n, err := c.Conn.Read(p)
	if c.batch += n; n == len(p) {
		return n, err
	}
	if c.batch > largeBatch {
		c.hurry = min(c.hurry+1, 10)
	} else if c.hurry > 0 {
		c.hurry--
	}
	c.batch, c.rested = 0, time.Now().Add(batchGap>>c.hurry)
	return n, err
}
