# Publishes the images, the chart and the wheel of a tag such as v0.1.0.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
  packages: write
jobs:
  release:
    runs-on: ubuntu-24.04
    env:
      GH_TOKEN: ${{ github.token }}
      # A repository variable, such as HOST/OWNER. The workflow's token must be valid there.
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the version
        run: test -n "$REGISTRY" && test "$GITHUB_REF_NAME" = "v$(make --silent version)"
      - name: Log in
        run: |
          for program in docker "helm registry"; do
            echo "$GH_TOKEN" | $program login "${REGISTRY%%/*}" --username "$GITHUB_ACTOR" --password-stdin
          done
      - name: Images
        run: make images push-images
      - name: Chart and wheel
        run: |
          sed -i "s|^  registry: \"\"|  registry: $REGISTRY|" chart/values.yaml
          helm package chart --destination dist
          helm push dist/tidegate-*.tgz "oci://$REGISTRY/charts"
          python3 -m pip wheel --no-deps --wheel-dir dist .
          gh release create "$GITHUB_REF_NAME" dist/* --generate-notes
