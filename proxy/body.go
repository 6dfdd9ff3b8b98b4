package proxy

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/valyala/fasthttp"
)

var errTooLarge = refusal(http.StatusRequestEntityTooLarge,
	"the request is larger than codex-adapter's limit of %d MiB; start a new thread, or attach fewer images", maxBody>>20)

// readBody reads the body of an HTTP request, as it was sent.
func (x *exchange) readBody(c *fasthttp.RequestCtx) (err error) {
	size, stream := c.Request.Header.ContentLength(), c.RequestBodyStream()
	if stream == nil {
		stream = http.NoBody
	}
	if size > maxBody {
		err = errTooLarge
	} else if x.sent, err = x.buffers.readAll(stream, size); err == nil && len(x.sent.bytes) < size {
		err = fmt.Errorf("reading the request: %w", io.ErrUnexpectedEOF)
	}
	if err != nil {
		hearOut(c.Conn(), stream)
	}
	x.arrived()
	return err
}

// decompress returns the plain form of a body. If it is not compressed, that is the same buffer.
func (pool *bufferPool) decompress(sent *buffer, encoding string) (plain *buffer, err error) {
	const highRatio = 10 // room that stays untouched costs no memory
	expected := min(highRatio*len(sent.bytes), maxBody)
	switch strings.ToLower(encoding) {
	case "", "identity":
		return sent, nil
	case "zstd": // what Codex sends, so it is decoded in place, which saves a copy
		plain, err = pool.unzstd(sent.bytes, expected)
	default:
		var reader io.Reader
		if reader, err = decompressor(encoding, bytes.NewReader(sent.bytes)); err == nil {
			plain, err = pool.readAll(reader, expected)
		}
	}
	if _, refused := errors.AsType[*statusError](err); err != nil && !refused {
		err = refusal(http.StatusBadRequest, "the request is not valid %s: %v", encoding, err)
	}
	return plain, err
}

// decompressor undoes a Content-Encoding as the bytes arrive.
func decompressor(encoding string, body io.Reader) (io.ReadCloser, error) {
	switch strings.ToLower(encoding) {
	case "identity":
		return io.NopCloser(body), nil
	case "gzip":
		return gzip.NewReader(body)
	case "zstd":
		decoder, err := zstd.NewReader(bufio.NewReader(body), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBody))
		return decoder.IOReadCloser(), err
	}
	return nil, refusal(http.StatusUnsupportedMediaType, "the request's Content-Encoding is %.40q; send it plain, or as zstd or gzip", encoding)
}

// zstdDecoder never grows its output, since that memory would not be counted as in flight.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBody), zstd.WithDecodeAllCapLimit(true))
})

// unzstd starts again with a larger buffer after any error, since the library words a lack of room in several ways.
func (pool *bufferPool) unzstd(compressed []byte, expected int) (*buffer, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	plain, err := pool.take(expected)
	if err != nil {
		return nil, err
	}
	decoded, err := decoder.DecodeAll(compressed, plain.bytes)
	if err == nil {
		if err = plain.charge(len(decoded)); err == nil {
			plain.bytes = decoded
			return plain, nil
		}
	}
	plain.release()
	switch {
	case expected < maxBody:
		return pool.unzstd(compressed, min(4*max(expected, smallestBuffer), maxBody))
	case errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return nil, errTooLarge
	}
	return nil, err
}
