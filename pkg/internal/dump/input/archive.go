package input

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/ulikunitz/xz"
)

const (
	maxUnpackedBytes = 64 << 30
	// maxUnpackRatio is several times what the most repetitive dump reaches.
	maxUnpackRatio = 700
	ratioGrace     = 64 << 20
	maxNesting     = 3
	maxZipInMemory = 256 << 20
)

// stream visits a file, or the members of an archive.
func (w *walker) stream(file File, depth int) error {
	raw := file.content
	in := bufio.NewReader(raw)
	file.content = in
	head, _ := in.Peek(tarMagicEnd)
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	isTar, isZip, isGzip, isXZ := startsTar(head), starts("PK\x03\x04"), starts("\x1f\x8b"), starts("\xfd7zXZ\x00")
	var err error
	switch {
	case !isTar && !isZip && !isGzip && !isXZ:
		return w.visit(file)
	case depth > maxNesting:
		err = fmt.Errorf("archives are nested more than %d deep; unpack the outer ones", maxNesting)
	case isTar:
		err = w.untarAll(file, in, depth+1)
	case isZip:
		err = w.unzip(file, raw, depth+1)
	case isGzip:
		err = w.decompress(file, depth+1, func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) })
	default:
		err = w.decompress(file, depth+1, func(r io.Reader) (io.Reader, error) { return xz.NewReader(bufio.NewReader(r)) })
	}
	if _, placed := errors.AsType[*Error](err); err != nil && !placed {
		return w.unreadable(file, err)
	}
	return err
}

func (w *walker) decompress(file File, depth int, open func(io.Reader) (io.Reader, error)) error {
	packed := &counter{Reader: file.content}
	unpacked, err := open(packed)
	if err != nil {
		return err
	}
	file.content = &bounded{Reader: unpacked, walker: w, packed: &packed.n}
	if err := w.stream(file, depth); err != nil {
		return err
	}
	// The checksum is at the very end.
	_, err = io.Copy(io.Discard, file.content)
	return err
}

const tarMagicEnd = 262

func startsTar(head []byte) bool {
	return len(head) == tarMagicEnd && bytes.HasSuffix(head, []byte("ustar"))
}

// untarAll also reads the archives that were joined to the first with cat. Each ends in blocks of zeros.
func (w *walker) untarAll(file File, in *bufio.Reader, depth int) error {
	const blockSize = 512
	for {
		head, _ := in.Peek(tarMagicEnd)
		var err error
		switch {
		case startsTar(head):
			err = w.untar(file, depth)
		case len(head) == 0 || head[0] != 0:
			return nil
		default:
			_, _ = in.Discard(blockSize) // After a short block there is no head.
		}
		if err != nil {
			return err
		}
	}
}

func (w *walker) untar(file File, depth int) error {
	in := &counter{Reader: file.content}
	archive := tar.NewReader(in)
	for {
		if _, err := io.Copy(io.Discard, archive); err != nil {
			return err
		}
		before := in.n
		entry, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && in.n-before < 1024:
			// Cut between two members: the closing blocks are missing.
			return io.ErrUnexpectedEOF
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case entry.Typeflag == tar.TypeReg:
			if err := w.member(file, entry.Name, archive, depth); err != nil {
				return err
			}
		case entry.Typeflag != tar.TypeXGlobalHeader:
			w.skipIrregular(file.Name+memberPath(entry.Name), entry.FileInfo().Mode())
		}
	}
}

// unzip needs the archive's end first, so one that is not a file is held in memory.
func (w *walker) unzip(file File, raw io.Reader, depth int) error {
	var archive *zip.Reader
	var err error
	if onDisk, info := regularFile(raw); onDisk != nil {
		archive, err = zip.NewReader(onDisk, info.Size())
	} else {
		var data []byte
		if data, err = io.ReadAll(io.LimitReader(file.content, maxZipInMemory)); err != nil {
			return err
		}
		if len(data) == maxZipInMemory {
			return fmt.Errorf("a zip file of over %d MiB must be given as a separate file", maxZipInMemory>>20)
		}
		archive, err = zip.NewReader(bytes.NewReader(data), int64(len(data)))
	}
	if errors.Is(err, zip.ErrFormat) {
		return io.ErrUnexpectedEOF
	}
	if err != nil {
		return err
	}
	for _, entry := range archive.File {
		if !entry.Mode().IsRegular() {
			w.skipIrregular(file.Name+memberPath(entry.Name), entry.Mode())
			continue
		}
		content, err := entry.Open()
		if err != nil {
			return err
		}
		packed := int64(min(entry.CompressedSize64, maxUnpackedBytes))
		if err := errors.Join(w.member(file, entry.Name, &bounded{Reader: content, walker: w, packed: &packed}, depth), content.Close()); err != nil {
			return err
		}
	}
	return nil
}

func regularFile(r io.Reader) (*os.File, fs.FileInfo) {
	if file, ok := r.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return file, info
		}
	}
	return nil, nil
}

func memberPath(name string) string { return path.Clean("/" + strings.ReplaceAll(name, `\`, "/")) }

func (w *walker) member(archive File, name string, content io.Reader, depth int) error {
	name = memberPath(name)
	for part := range strings.SplitSeq(name, "/") {
		if w.skips(part) {
			w.skipped(archive.Name+name, whyHidden)
			return nil
		}
	}
	return w.stream(File{Name: archive.Name + name, Archive: archive.Name, content: content}, depth)
}

type counter struct {
	io.Reader
	n int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.n += int64(n)
	return n, err
}

// bounded stops a decompression bomb.
type bounded struct {
	io.Reader
	walker *walker
	packed *int64
	n      int64
}

func (b *bounded) Read(p []byte) (int, error) {
	switch {
	case b.walker.unpacked > maxUnpackedBytes:
		return 0, fmt.Errorf("the archive unpacks to more than %d GiB; unpack it and pass only the directories that you need", maxUnpackedBytes>>30)
	case b.n > ratioGrace && b.n/maxUnpackRatio > *b.packed:
		return 0, fmt.Errorf("the archive unpacks to more than %d times its size; if that is expected, unpack it and pass the directory", maxUnpackRatio)
	}
	n, err := b.Reader.Read(p)
	b.n += int64(n)
	b.walker.unpacked += int64(n)
	return n, err
}
