package service

// Windows is the kind of service that Windows has. A value in the user's Run key starts it at login, and a watcher process
// restarts it after a crash.
const Windows Kind = "windows"

// WatchCommand is the hidden command that the watcher runs. It takes --port.
const WatchCommand = "watch"
