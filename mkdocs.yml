site_name: multiplicity-automata
site_description: Weighted automata over any semiring, and fast learning of probabilistic automata.
theme: readthedocs
strict: true

nav:
  - Start: index.md
  - Installing: install.md
  - Models:
      - Probabilities: probabilities.md
      - Questions to a model: questions.md
      - Exact and symbolic checks: algebra.md
      - Expressions: expressions.md
      - Constructions: constructions.md
      - A spelling corrector: spelling.md
      - Equivalence and minimisation: equivalence.md
      - Checking a protocol: markov.md
      - Semirings: semirings.md
      - Types: types.md
      - Property-based testing: property-testing.md
  - Learning:
      - Choosing a learner: learning.md
      - Samples and scores: samples.md
      - Gaps: gaps.md
      - EM: em.md
      - Real numbers, counts and channels: observations.md
      - Known states: known-states.md
      - Summaries and segments: summaries.md
      - Moment learners: moments.md
      - Controlled systems: controlled.md
      - Learning from queries: queries.md
      - Deterministic models: deterministic.md
      - Event logs: event-logs.md
      - Streams and clusters: streams.md
      - Coming from hmmlearn: from-hmmlearn.md
      - scikit-learn: scikit-learn.md
  - Reference:
      - The command: command.md
      - Sample files: sample-files.md
      - Model files and limits: model-files.md
      - Pictures: pictures.md
      - Mathematics: mathematics.md
      - API: api.md
      - Architecture: architecture.md
      - Figures: figures.md

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_signature_annotations: true
            merge_init_into_class: true
            members_order: source
            heading_level: 3
            filters: ["!^_", "^__call__$"]
