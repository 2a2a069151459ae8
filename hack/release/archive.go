package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
)

type entry struct {
	name    string
	mode    int64
	content []byte
	linkTo  string // makes it a hard link, which still works when it is moved alone
}

// archive returns a .tar.gz with no owner and no date in it, so that the same entries give the same bytes.
func archive(entries []entry) ([]byte, error) {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	tarred := tar.NewWriter(zipped)
	for _, e := range entries {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: e.name, Mode: e.mode, Size: int64(len(e.content)), Linkname: e.linkTo}
		if e.linkTo != "" {
			header.Typeflag = tar.TypeLink
		}
		if err := tarred.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := tarred.Write(e.content); err != nil {
			return nil, err
		}
	}
	err := errors.Join(tarred.Close(), zipped.Close())
	return out.Bytes(), err
}
