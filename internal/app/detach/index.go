package detach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"codex-adapter/configtoml"
	"codex-adapter/internal/codex"
	"codex-adapter/internal/codexwords"
)

// Codex takes a thread's model and provider from its index, a database, whatever the session file says. It reads
// the file again when a search finds the thread. That opens no thread, and so starts none of its MCP servers.

// startCodex starts Codex, and picks the GPT model for detached threads.
func (d *Detacher) startCodex(ctx context.Context) error {
	if d.codex != nil {
		return nil
	}
	program, err := codex.Find(d.settings.Codex)
	if err != nil {
		return err
	}
	server, err := codex.StartAppServer(ctx, program, string(d.home), []string{"features.apps=false", "features.plugins=false"})
	if err != nil {
		return err
	}
	d.gpt = d.models.DefaultNative()
	if config, _ := configtoml.Read(d.home, d.settings); d.models.Native(config.Model) { // Codex has just accepted the file
		d.gpt = config.Model
	} else if d.gpt == "" { // the adapter's own files have been purged
		listed, err := server.Call("model/list", struct{}{})
		d.gpt = listed.Get("data.#(isDefault==true).id").Str
		if !d.models.Native(d.gpt) {
			server.Close()
			return cmp.Or(err, errors.New("no GPT model is known; set model in config.toml to one, and try again"))
		}
	}
	d.codex = server
	return nil
}

// unfinished is a file that exists from before a thread's session file is changed until Codex's index has followed.
func (d *Detacher) unfinished(id string) string {
	return filepath.Join(Backups(d.home), id+".unfinished")
}

func (d *Detacher) isUnfinished(id string) bool {
	_, err := os.Stat(d.unfinished(id))
	return err == nil
}

// reindex brings Codex's index up to date with the threads' session files.
func (d *Detacher) reindex(moved []*Thread) {
	// Every search goes through all of the home's files, so one search for each thread would take quadratic time.
	// A search for no text finds every thread. If it fails, each thread's own search meets the fault and reports it.
	if len(moved) > 1 {
		_ = d.search("", moved...)
	}
	for _, thread := range moved {
		if thread.Err = d.reindexOne(thread); thread.Err == nil {
			thread.Err = os.Remove(d.unfinished(thread.ID))
		}
	}
}

func (d *Detacher) reindexOne(thread *Thread) error {
	stored, err := d.readIndex(thread)
	if err != nil || stored.onGPT {
		return err
	}
	if err := d.search(stored.preview, thread); err != nil {
		return err
	}
	if stored, err = d.readIndex(thread); err != nil || stored.onGPT {
		return err
	}
	// No search of an older Codex finds a fork that has had no turn. Opening it on GPT, without a turn, does as well.
	resume := map[string]string{"threadId": thread.ID, "model": d.gpt, "modelProvider": codexwords.BuiltInProvider}
	if _, err := d.codex.Call("thread/resume", resume); err != nil {
		return fmt.Errorf("its session file is ready, but Codex still has it on %s: %w", stored.model, err)
	}
	return nil
}

// indexed is what Codex's index says of a thread.
type indexed struct {
	preview, model string
	onGPT          bool
}

func (d *Detacher) readIndex(thread *Thread) (indexed, error) {
	reply, err := d.codex.Call("thread/read", map[string]string{"threadId": thread.ID})
	stored := indexed{preview: reply.Get("thread.preview").Str, model: reply.Get("thread.model").Str}
	// An older Codex does not report the model. Its index counts as up to date once a search has found the thread.
	onGPT := d.models.Native(stored.model) || stored.model == "" && thread.searched
	stored.onGPT = onGPT && reply.Get("thread.modelProvider").Str == codexwords.BuiltInProvider
	return stored, err
}

type threadSearch struct {
	Text      string   `json:"searchTerm"`
	Sources   []string `json:"sourceKinds"`
	Providers []string `json:"modelProviders"` // empty means all, and null the current one
	Archived  bool     `json:"archived"`
	Limit     int      `json:"limit"`
	Cursor    string   `json:"cursor,omitempty"`
}

// search pages through the results for a text until it has seen the wanted threads. Codex lists archived threads apart.
func (d *Detacher) search(text string, wanted ...*Thread) error {
	const largestPage = 100
	for _, archived := range []bool{false, true} {
		missing := map[string]*Thread{}
		for _, thread := range wanted {
			if isArchived := filepath.Base(filepath.Dir(thread.file.Path)) == codexwords.ArchiveFolder; isArchived == archived {
				missing[thread.ID] = thread
			}
		}
		search := threadSearch{
			Text: text, Sources: []string{"cli", "vscode", "exec", "appServer", "unknown"}, Providers: []string{}, Archived: archived, Limit: largestPage,
		}
		for len(missing) > 0 {
			page, err := d.codex.Call("thread/list", search)
			if err != nil {
				return err
			}
			for _, id := range page.Get("data.#.id").Array() {
				if thread := missing[id.Str]; thread != nil {
					thread.searched = true
					delete(missing, id.Str)
				}
			}
			if search.Cursor = page.Get("nextCursor").Str; search.Cursor == "" {
				break
			}
		}
	}
	return nil
}
