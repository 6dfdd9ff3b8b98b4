package proxy

import (
	"io"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"sync"
)

const (
	maxInFlight    = 512 << 20 // bytes of requests being held, in all their forms
	maxSpare       = 128 << 20
	maxSpareCount  = 128
	smallestBuffer = 16 << 10
	largeBuffer    = 6 << 20
)

var errBusy = refusal(http.StatusServiceUnavailable, "codex-adapter already holds %d MiB of requests; try again when some have finished", maxInFlight>>20)

// bufferPool lends out the large buffers that hold requests, and bounds their total size.
//
// Fresh memory costs a page fault for every 4 KiB, which is more than all other work on a large request. A
// sync.Pool would keep a set of buffers for each processor, and could not be emptied when the adapter is idle.
type bufferPool struct {
	mu        sync.Mutex
	spare     [][]byte // oldest first
	spareSize int
	inFlight  int
}

// buffer is borrowed memory. Its bytes may be appended to, or replaced by another slice.
type buffer struct {
	bytes   []byte
	lent    []byte
	pool    *bufferPool
	charged int

	// reading is held by an upload while it reads. net/http may go on reading a request body after the reply
	// has ended, when the memory would already belong to another request.
	reading sync.Mutex
}

// take lends an empty buffer with room for size bytes.
func (pool *bufferPool) take(size int) (*buffer, error) {
	size = max(size, smallestBuffer)
	b := &buffer{pool: pool}
	if err := b.charge(size); err != nil {
		return nil, err
	}
	if b.bytes = pool.reuse(size); b.bytes == nil {
		b.bytes = make([]byte, 0, size+size/8) // the thread's next request will be a little larger
		if size > largeBuffer {
			// Go lets garbage grow as large as the live heap, which is now mostly buffers that never become garbage.
			setGCPercent(33)
		}
	}
	b.lent = b.bytes
	return b, nil
}

// reuse removes and returns the smallest spare slice that fits, if there is one that is not far too large.
func (pool *bufferPool) reuse(size int) []byte {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	best := -1
	for i, spare := range pool.spare {
		if size <= cap(spare) && cap(spare) <= 8*size && (best < 0 || cap(spare) <= cap(pool.spare[best])) {
			best = i
		}
	}
	if best < 0 {
		return nil
	}
	return pool.remove(best)
}

func (pool *bufferPool) remove(i int) []byte {
	spare := pool.spare[i]
	pool.spare = slices.Delete(pool.spare, i, i+1)
	pool.spareSize -= cap(spare)
	return spare
}

func (pool *bufferPool) drop() {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.spare, pool.spareSize = nil, 0
	setGCPercent(100)
}

// setGCPercent leaves the choice to a user who has made one.
func setGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// charge counts the buffer as size bytes in flight.
func (b *buffer) charge(size int) error {
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	if b.pool.inFlight+size-b.charged > maxInFlight {
		return errBusy
	}
	b.pool.inFlight += size - b.charged
	b.charged = size
	return nil
}

// release gives the memory back. Nothing may point into it any more. A buffer that is not on loan is left alone.
func (b *buffer) release() {
	if b == nil || b.pool == nil || b.bytes == nil {
		return
	}
	b.reading.Lock()
	memory := b.bytes[:0]
	if cap(b.lent) > cap(memory) { // a smaller one would not fit the next request, and would only pile up
		memory = b.lent
	}
	b.bytes, b.lent = nil, nil
	b.reading.Unlock()

	pool := b.pool
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.inFlight -= b.charged
	pool.spare = append(pool.spare, memory)
	pool.spareSize += cap(memory)
	for pool.spareSize > maxSpare || len(pool.spare) > maxSpareCount {
		pool.remove(0)
	}
}

// readAll reads r to its end. With the right expected size, it copies nothing.
func (pool *bufferPool) readAll(r io.Reader, expected int) (*buffer, error) {
	b, err := pool.take(expected + 1) // the extra byte is room in which to see the end
	for err == nil {
		var n int
		n, err = r.Read(b.bytes[len(b.bytes):cap(b.bytes)])
		b.bytes = b.bytes[:len(b.bytes)+n]
		if len(b.bytes) > maxBody {
			err = errTooLarge
		} else if err == nil && len(b.bytes) == cap(b.bytes) {
			b, err = b.grow()
		}
	}
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a connection that broke
		return b, nil
	}
	b.release()
	return nil, err
}

func (b *buffer) grow() (*buffer, error) {
	defer b.release()
	larger, err := b.pool.take(min(3*len(b.bytes), maxBody+1))
	if err == nil {
		larger.bytes = append(larger.bytes, b.bytes...)
	}
	return larger, err
}

// attach makes the buffer the body of an outgoing request.
func (b *buffer) attach(request *http.Request) {
	if len(b.bytes) == 0 {
		return
	}
	request.ContentLength = int64(len(b.bytes))
	request.Body = &upload{buffer: b}
	request.GetBody = func() (io.ReadCloser, error) { return &upload{buffer: b}, nil }
}

// upload reads a buffer for as long as it has not been released.
type upload struct {
	buffer *buffer
	offset int
}

func (u *upload) Read(p []byte) (int, error) {
	u.buffer.reading.Lock()
	defer u.buffer.reading.Unlock()
	if u.offset >= len(u.buffer.bytes) {
		return 0, io.EOF
	}
	n := copy(p, u.buffer.bytes[u.offset:])
	u.offset += n
	return n, nil
}

func (*upload) Close() error { return nil }
