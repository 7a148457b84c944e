package grpc

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
)

func TestACallGetsItsReplyOrItsRefusal(t *testing.T) {
	dir, err := os.MkdirTemp("", "grpc") // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server := NewServer("/a.B/Echo", func(request Message) ([]byte, *Status) {
		if request.Text(2) == "" {
			return nil, &Status{NotFound, "100% é\n"}
		}
		return request.Bytes(2), nil
	})
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	if reply, err := Call(t.Context(), socket, "/a.B/Echo", AppendText(nil, 2, "hello")); string(reply) != "hello" || err != nil {
		t.Errorf("got %q, %v", reply, err)
	}
	for method, want := range map[string]Status{"/a.B/Echo": {NotFound, "100% é\n"}, "/a.B/Other": {Unimplemented, "only /a.B/Echo is served here"}} {
		_, err := Call(t.Context(), socket, method, nil)
		if got, ok := errors.AsType[*Status](err); !ok || *got != want {
			t.Errorf("%s: %v", method, err)
		}
	}
}

func TestAFrameIsWholeAndBounded(t *testing.T) {
	for data, want := range map[string]error{
		"": io.EOF, "\x00\x00": io.ErrUnexpectedEOF, "\x00\x00\x00\x00\x01": io.ErrUnexpectedEOF,
		"\x01\x00\x00\x00\x00": ErrMalformed, "\x00\xff\xff\xff\xff": ErrTooLarge, "\x00\x00\x00\x00\x00": nil,
	} {
		if _, err := readFrame(bytes.NewReader([]byte(data))); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", data, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"", "\x08\x96\x01", "\x0a\x00", "\x0a\x05ab", "\x09" + "12345678" + "\x15" + "1234", "\x0b", "\x0a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		before, err := Parse(data)
		if err != nil {
			return
		}
		after, err := Parse(AppendText(bytes.Clone(data), 1, "last"))
		if err != nil || after.Text(1) != "last" || len(after.All(1)) != len(before.All(1))+1 || after.Uint(2) != before.Uint(2) {
			t.Errorf("%q and one more field gave %v, %v", data, after, err)
		}
	})
}
