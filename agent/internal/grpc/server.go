package grpc

import (
	"io"
	"log"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// NewServer returns a server of one method, which has one request and one reply.
func NewServer(method string, handle func(request Message) (reply []byte, refusal *Status)) *http.Server {
	answer := func(r *http.Request) ([]byte, *Status) {
		if r.URL.Path != method {
			return nil, &Status{Unimplemented, "only " + method + " is served here"}
		}
		data, err := readFrame(r.Body)
		if err != nil {
			return nil, &Status{InvalidArgument, err.Error()}
		}
		request, err := Parse(data)
		if err != nil {
			return nil, &Status{InvalidArgument, err.Error()}
		}
		return handle(request)
	}
	return &http.Server{
		Protocols: plainHTTP2(), MaxHeaderBytes: maxHeaderBytes, ReadTimeout: 30 * time.Second, ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", contentType)
			reply, refusal := answer(r)
			if refusal != nil {
				w.Header().Set("Grpc-Status", strconv.Itoa(refusal.Code))
				w.Header().Set("Grpc-Message", url.PathEscape(refusal.Message))
				return
			}
			w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
			_, _ = w.Write(frame(reply)) // a caller that has gone needs no reply
		}),
	}
}
