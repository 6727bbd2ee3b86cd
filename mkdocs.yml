site_name: cogdx
site_description: Cognitive diagnosis as a service, a command and a Python library
# So that the built pages also open straight from the disk.
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: material
  # The theme would otherwise load its fonts from the internet.
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Introduction: index.md
  - Guide:
      - guide/console.md
      - guide/first-fit.md
      - guide/report.md
      - guide/class.md
      - guide/checking.md
      - guide/levels.md
      - guide/options.md
      - guide/growth.md
      - guide/surveys.md
      - guide/discovery.md
      - guide/platform.md
      - guide/curriculum.md
      - guide/design.md
      - guide/study.md
  - Reference:
      - reference/library.md
      - reference/command.md
      - reference/http.md
      - reference/routes.md
      - reference/input-files.md
      - reference/models.md
      - reference/levels.md
      - reference/options.md
      - reference/growth.md
      - reference/statistics.md
      - reference/surveys.md
      - reference/diagnostics.md
      - reference/discovery.md
      - reference/curricula.md
      - reference/scoring.md
      - reference/prediction.md
      - reference/assessments.md
      - reference/record.md
      - reference/erasure.md
      - reference/simulation.md
      - reference/test-design.md
      - reference/operating.md
      - reference/settings.md
      - reference/limits.md
      - reference/coming-from-r.md
      - reference/architecture.md
  - evidence.md
  - glossary.md
