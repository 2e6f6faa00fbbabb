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
	Put    *storedValue `json:"requestPut,omitempty"`
	Delete *storedValue `json:"requestDeleteRange,omitempty"`
}

type storedValue struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value,omitempty"`
}

// Put queues an encoded object for a key below /registry/.
func (s *Store) Put(key string, value []byte) {
	s.queue(storeOperation{Put: &storedValue{Key: []byte("/registry/" + key), Value: value}}, len(value))
}

func (s *Store) queue(operation storeOperation, size int) {
	if len(s.pending) == storeBatch || s.size+size > 1<<20 {
		s.Flush()
	}
	s.pending = append(s.pending, operation)
	s.size += size
}

// Flush writes what is queued.
func (s *Store) Flush() {
	s.call("txn", map[string][]storeOperation{"success": s.pending})
	s.pending, s.size = nil, 0
}

func (s *Store) call(method string, request any) []byte {
	body, err := json.Marshal(request)
	s.cluster.must(err)
	response, err := http.Post("http://"+s.address+"/v3/kv/"+method, "application/json", bytes.NewReader(body))
	s.cluster.must(err)
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		s.cluster.must(fmt.Errorf("etcd: %s", reply))
	}
	return reply
}

// all returns every object, by its key.
func (s *Store) all() map[string]storedValue {
	var reply struct{ KVs []storedValue }
	// "0" is the character after "/".
	s.cluster.must(json.Unmarshal(s.call("range", map[string][]byte{"key": []byte("/registry/"), "range_end": []byte("/registry0")}), &reply))
	values := map[string]storedValue{}
	for _, stored := range reply.KVs {
		values[string(stored.Key)] = stored
	}
	return values
}

// restore makes the store hold just what an earlier all returned.
func (s *Store) restore(earlier map[string]storedValue) {
	now := s.all()
	for key, stored := range now {
		if _, existed := earlier[key]; !existed {
			s.queue(storeOperation{Delete: &storedValue{Key: stored.Key}}, 0)
		}
	}
	for key, stored := range earlier {
		if !bytes.Equal(now[key].Value, stored.Value) {
			s.queue(storeOperation{Put: &stored}, len(stored.Value))
		}
	}
	s.Flush()
}
