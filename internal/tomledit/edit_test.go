package tomledit

import "testing"

func TestQuoteWritesTOML10(t *testing.T) {
	const text = "C:\\R&D \"é\"\n\x1b\x7f"
	quoted := Quote(text)
	if want := `"C:\\R&D \"é\"\n\u001b\u007F"`; quoted != want || (Entry{Raw: quoted}).Text() != text {
		t.Errorf("got %s, want %s", quoted, want)
	}
}
