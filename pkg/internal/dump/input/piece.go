package input

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync"

	json "github.com/go-json-experiment/json/v1"
)

// piece is YAML that can be parsed by itself: a document, or a batch of a long list's items.
type piece struct {
	// text starts at line first.
	text  []byte
	first int
	// itemsAt is where the items start in text, and cutLines how many lines earlier batches have taken from there.
	itemsAt, cutLines int
	// itemLines are the lines on which the items in text start.
	itemLines           []int
	isBatch, hasAnchors bool
	// chartFile is the template that Helm says it rendered the piece from.
	chartFile string
}

// converted is a piece as JSON.
type converted struct {
	piece
	json   []byte
	isList bool
	items  []json.RawMessage
	err    error
}

// piecesAhead are converted while an earlier one is emitted. Converting is most of the time that YAML takes.
const piecesAhead = 3

// converter converts pieces side by side, and emits their objects in the order of the file.
type converter struct {
	*emitter
	queue []func() converted
}

func (c *converter) add(p piece) error {
	// A piece is started once another follows it, so that a file of one document needs no goroutine.
	if len(c.queue) > 0 {
		go c.queue[len(c.queue)-1]()
	}
	c.queue = append(c.queue, sync.OnceValue(func() converted { return c.convert(p) }))
	if len(p.text) > anchoredBatchBytes {
		return c.flush() // Several large ones at once would take too much memory.
	}
	return c.emitUntil(piecesAhead)
}

func (c *converter) flush() error { return c.emitUntil(0) }

// emitUntil emits pieces until only so many wait. None waits after an error.
func (c *converter) emitUntil(left int) error {
	for len(c.queue) > left {
		next := c.queue[0]()
		c.queue[0], c.queue = nil, c.queue[1:]
		if err := c.emitPiece(next); err != nil {
			c.queue = nil
			return err
		}
	}
	return nil
}

func (c *converter) convert(p piece) converted {
	if err := c.visit.checkDensity(p.text); err != nil {
		return converted{err: c.errorAt(p.first, err)}
	}
	data, err := p.toJSON()
	if err != nil {
		return converted{err: p.place(c.file, err)}
	}
	var list struct {
		Items []json.RawMessage `json:"items"`
	}
	if data[0] == '[' {
		err = json.Unmarshal(data, &list.Items)
	} else {
		err = json.Unmarshal(data, &list)
	}
	// What is no object, or has items of another type, is no list.
	isList := err == nil && (list.Items != nil || p.itemsAt > 0)
	return converted{piece: p, json: data, isList: isList, items: list.Items}
}

func (c *converter) emitPiece(p converted) error {
	c.template = p.chartFile
	for i, item := range p.items {
		line := p.first // A list in flow style has no dashes.
		if len(p.itemLines) == len(p.items) {
			line = p.itemLines[i]
		}
		if err := c.item(item, line, header{}); err != nil {
			return err
		}
	}
	switch {
	case p.err != nil, p.isBatch, string(p.json) == "null":
		return p.err
	case p.json[0] == '[':
		return c.endList(header{}, false)
	}
	return c.document(p.json, p.first, p.isList)
}

var errFarAnchor = fmt.Errorf("an alias at or after this line has no anchor within %d KiB; "+
	"expand the aliases with `yq 'explode(.)'`, or save the list as JSON", anchoredBatchBytes>>10)

// place turns a line of the text into one of the file.
func (p piece) place(file string, err error) error {
	placed, _ := errors.AsType[*Error](err)
	linesBeforeItems := bytes.Count(p.text[:p.itemsAt], []byte("\n"))
	if p.cutLines > 0 && strings.Contains(placed.Err.Error(), "unknown anchor") {
		placed = &Error{Line: linesBeforeItems + 1, Err: errFarAnchor}
	}
	line := p.first + placed.Line - 1
	if placed.Line > linesBeforeItems {
		line += p.cutLines
	}
	return &Error{File: file, Line: line, Err: placed.Err}
}
