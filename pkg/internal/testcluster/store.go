package testcluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// storeBatch is etcd's limit of operations in one transaction.
const storeBatch = 128

// Store writes straight to etcd, which fills a large cluster many times faster than the API does.
type Store struct {
	cluster *Cluster
	address string
	pending []storeOperation
	size    int
}

type storeOperation struct {
	Put struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
	} `json:"requestPut"`
}

// Put queues an encoded object for a key below /registry/.
func (s *Store) Put(key string, value []byte) {
	if len(s.pending) == storeBatch || s.size+len(value) > 1<<20 {
		s.Flush()
	}
	var operation storeOperation
	operation.Put.Key, operation.Put.Value = []byte("/registry/"+key), value
	s.pending, s.size = append(s.pending, operation), s.size+len(value)
}

// Flush writes what is queued.
func (s *Store) Flush() {
	body, err := json.Marshal(map[string][]storeOperation{"success": s.pending})
	s.cluster.must(err)
	response, err := http.Post("http://"+s.address+"/v3/kv/txn", "application/json", bytes.NewReader(body))
	s.cluster.must(err)
	defer response.Body.Close()
	if reply, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		s.cluster.must(fmt.Errorf("etcd: %s", reply))
	}
	s.pending, s.size = nil, 0
}
