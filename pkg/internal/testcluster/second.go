package testcluster

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"
)

// Server is a second API server, whose link to etcd can be stalled.
type Server struct {
	// Address is its HOST:PORT.
	Address string

	kubeconfig string
	frozen     atomic.Bool
}

// SecondServer starts another API server on the same etcd.
func (c *Cluster) SecondServer() *Server {
	c.t.Helper()
	s := &Server{}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.must(err)
	c.t.Cleanup(func() {
		s.Thaw()
		_ = listener.Close()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go s.relay(client, c.Store.address)
		}
	}()
	kubeconfig, config := c.startAPIServer("second-apiserver", listener.Addr().String())
	s.Address, s.kubeconfig = strings.TrimPrefix(config.Host, "https://"), kubeconfig
	return s
}

// Freeze cuts the server off from etcd. It goes on serving its cache.
func (s *Server) Freeze() { s.frozen.Store(true) }

// Thaw ends Freeze.
func (s *Server) Thaw() { s.frozen.Store(false) }

func (s *Server) relay(client net.Conn, address string) {
	defer client.Close()
	etcd, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer etcd.Close()
		_, _ = io.Copy(stalling{etcd, &s.frozen}, client)
	}()
	_, _ = io.Copy(stalling{client, &s.frozen}, etcd)
}

type stalling struct {
	io.Writer
	frozen *atomic.Bool
}

func (s stalling) Write(p []byte) (int, error) {
	for s.frozen.Load() {
		time.Sleep(50 * time.Millisecond)
	}
	return s.Writer.Write(p)
}
