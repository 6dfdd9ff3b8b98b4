version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nolintlint, unconvert, unparam, usestdlibvars]
  settings:
    depguard:
      rules:
        internal:
          files: ["**/internal/**", "!**/internal/app/**"]
          deny:
            - {pkg: codex-adapter/catalog, desc: &below "in internal/, only internal/app may import a top-level package"}
            - {pkg: codex-adapter/configtoml, desc: *below}
            - {pkg: codex-adapter/doctor, desc: *below}
            - {pkg: codex-adapter/proxy, desc: *below}
            - {pkg: codex-adapter/toolbridge, desc: *below}
            - {pkg: codex-adapter/websearch, desc: *below}
            - {pkg: codex-adapter/internal/app, desc: internal/app would bring the top-level packages with it}
        engine:
          files: ["**/proxy/engine/**"]
          deny:
            - {pkg: github.com/valyala/fasthttp, desc: &serverless "a routed turn must run without a server"}
            - {pkg: codex-adapter/proxy$, desc: *serverless}
        catalog:
          files: ["**/catalog/**"]
          deny:
            - {pkg: codex-adapter/internal/app, desc: "internal/app uses the catalog, not the other way round"}
        settings:
          files: ["**/internal/settings/**"]
          deny:
            - {pkg: codex-adapter/internal/dialect, desc: &wireless "nearly every package reads the settings, so they must not depend on any API's format"}
            - {pkg: codex-adapter/internal/turn, desc: *wireless}
        toolbridge:
          files: ["**/toolbridge/**"]
          deny:
            - {pkg: codex-adapter/internal/dialect, desc: toolbridge and the dialects meet only in internal/turn}
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
