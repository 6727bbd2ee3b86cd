# Rscript diagnostics.R PEER STUDY FOLDER...: a line of JSON for each folder, with the peer's answer and CPU seconds.
arguments <- commandArgs(TRUE)
peer <- arguments[1]
study <- arguments[2]
suppressMessages(library(peer, character.only = TRUE))

# Each answers with a q-vector for each step, a rule for each step, or a p-value for each item.
answers <- list(
  GDINA = function(scores, q, group, graded) {
    if (study == "dif") {
      tests <- dif(scores, q, group = group, sequential = graded)$test
      # A graded item has a test for each step.
      return(if (graded) as.vector(pmin(tapply(tests[, 3], q[, 1], min) * table(q[, 1]), 1)) else tests[, 3])
    }
    fit <- GDINA(scores, q, sequential = graded, verbose = 0)
    if (study == "validate") {
      suggested <- as.matrix(extract(Qval(fit, method = "Wald"), "sug.Q"))
      return(unname(suggested[, tail(seq_len(ncol(suggested)), 5)]))
    }
    rules <- c("DINA", "DINO", "ACDM", if (study != "select-three") c("LLM", "RRUM"))
    decision <- list(rule = "simpler", alpha.level = 0.05, adjusted = TRUE)
    tolower(modelcomp(fit, models = rules, decision.args = decision)$selected.model$models)
  },
  CDM = function(scores, q, group, graded) {
    if (study == "dif") {
      return(gdina.dif(gdina(scores, q, group = group, progress = FALSE))$difstats$p)
    }
    if (study == "validate-dina") {
      return(unname(din.validate.qmatrix(din(scores, q, progress = FALSE), print = FALSE)$q.matrix.prop))
    }
    tests <- gdina.wald(gdina(scores, q, progress = FALSE))$stats
    p <- apply(tests[, c("DINA_p", "DINO_p", "ACDM_p")], 2, p.adjust, "holm")
    apply(p, 1, function(row) {
      kept <- !is.na(row) & row >= 0.05
      if (any(kept[1:2])) c("dina", "dino")[which.max(row[1:2])] else if (kept[3]) "acdm" else "gdina"
    })
  }
)

answer <- function(folder) {
  scores <- read.csv(file.path(folder, "responses.csv"))
  q <- as.matrix(read.csv(file.path(folder, "q.csv")))
  graded <- max(q[, 2]) > 1
  group <- if (!is.null(scores$group)) as.integer(factor(scores$group))
  scores$group <- NULL
  start <- proc.time()
  found <- tryCatch(
    {
      capture.output(found <- suppressWarnings(answers[[peer]](scores, if (graded) q else q[, -(1:2)], group, graded)))
      unname(found)
    },
    error = function(error) {
      message(conditionMessage(error))
      NA
    }
  )
  list(answer = found, seconds = sum((proc.time() - start)[1:2]))
}

for (folder in arguments[-(1:2)]) {
  cat(jsonlite::toJSON(answer(folder), auto_unbox = TRUE, digits = NA, na = "null"), "\n")
}
