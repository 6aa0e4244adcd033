# Fits each job that mgcv.py left in a folder, and writes its answers beside it.
suppressPackageStartupMessages(library(mgcv))
setwd(commandArgs(trailingOnly = TRUE)[1])
jobs <- read.csv("jobs.csv")
for (i in seq_len(nrow(jobs))) {
  rows <- read.csv(paste0(i, "-rows.csv"), stringsAsFactors = TRUE)
  settings <- list(
    as.formula(jobs$formula[i]), family = eval(str2lang(jobs$family[i])),
    data = rows[!is.na(rows$y), ], drop.unused.levels = FALSE
  )
  seconds <- system.time(fit <- suppressWarnings(
    if (jobs$discrete[i]) do.call(bam, c(settings, discrete = TRUE)) else do.call(gam, c(settings, method = "REML"))
  ))[["user.self"]]
  found <- predict(fit, rows[names(rows) != "y"], se.fit = TRUE, discrete = FALSE)
  theta <- if (is.null(fit$family$getTheta)) NA else fit$family$getTheta(TRUE)
  write.csv(data.frame(eta = found$fit, se = found$se.fit, theta, seconds), paste0(i, "-fit.csv"))
  tests <- if (jobs$discrete[i]) NULL else summary(fit)
  p <- c(numeric(), tests$p.table[, 4], setNames(tests$s.pv, rownames(tests$s.table)))
  write.csv(data.frame(term = as.character(names(p)), p), paste0(i, "-tests.csv"), row.names = FALSE)
}
