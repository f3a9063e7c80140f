# Responds to each line of JSON with another: Rscript server.R DIRECTORY PACKAGE
#
# A request contains the data and the package's call, which lmmcheck writes from identifiers only.
# DIRECTORY/PACKAGE.R loads the package, and defines `packages` and
# build_record(fit, request, session).

if (!l10n_info()[["UTF-8"]]) {
  for (locale in c("en_US.UTF-8", "C.UTF-8")) suppressWarnings(Sys.setlocale("LC_CTYPE", locale))
}

# jsonlite's writer would take longer than many fits.
format_json_string <- function(text) {
  text <- gsub('(["\\\\])', "\\\\\\1", enc2utf8(text))
  if (any(grepl("[\001-\037]", text))) {
    for (code in 1:31) text <- gsub(intToUtf8(code), sprintf("\\u%04x", code), text, fixed = TRUE)
  }
  sprintf('"%s"', text)
}

# Whatever has names is an object. A vector of one is a scalar, unless it is wrapped in I().
format_json <- function(x) {
  if (is.matrix(x)) return(format_json(lapply(seq_len(nrow(x)), function(i) I(unname(x[i, ])))))
  if (is.list(x)) x <- Filter(Negate(is.null), x)
  items <- if (is.list(x)) {
    vapply(x, format_json, "")
  } else if (is.character(x)) {
    format_json_string(x)
  } else if (is.logical(x)) {
    ifelse(is.na(x), "null", tolower(x))
  } else {
    ifelse(is.finite(x), sprintf("%.17g", x), ifelse(is.na(x), '"nan"', sprintf('"%s"', x)))
  }
  if (!is.null(names(x))) {
    sprintf("{%s}", paste(sprintf("%s:%s", format_json_string(names(x)), items), collapse = ","))
  } else if (length(x) == 1 && !is.list(x) && !inherits(x, "AsIs")) {
    items
  } else {
    sprintf("[%s]", paste(items, collapse = ","))
  }
}

parse_column <- function(serialized) {
  if (is.null(serialized$levels)) {
    serialized$numbers[lengths(serialized$numbers) == 0] <- NA
    return(as.numeric(unlist(serialized$numbers)))
  }
  codes <- unlist(serialized$codes) + 1L
  structure(replace(codes, codes == 0L, NA), levels = unlist(serialized$levels), class = "factor")
}

# Evaluates `value` only if one of `fields` is requested. An error in it becomes a warning.
compute_if_requested <- function(request, fields, value) {
  if (!any(fields %in% request$wanted)) return(NULL)
  tryCatch(value, error = function(error) {
    warning("No ", fields[1], ": ", conditionMessage(error), call. = FALSE)
    NULL
  })
}

get_fit_criteria <- function(fit, n_obs = nobs(fit), n_params = attr(logLik(fit), "df")) {
  list(n_obs = n_obs, loglik = as.numeric(logLik(fit)), n_params = n_params,
       aic = AIC(fit), bic = BIC(fit))
}

# `table` has the columns estimate, se, df, t, p, lower and upper.
build_t_test_fields <- function(names, table, df_method, alpha) {
  if (is.null(table)) return(NULL)
  table <- as.matrix(table)
  dimnames(table) <- list(NULL, c("estimate", "se", "df", "t", "p", "lower", "upper"))
  map_by_name <- function(row) setNames(lapply(seq_along(names), row), names)
  list(df_method = df_method, t_tests = map_by_name(function(i) table[i, ]),
       intervals = list(alpha = alpha, coef = map_by_name(function(i) unname(table[i, 6:7]))))
}

# A package that rebuilds the formula may write the coefficient `a:b` as `b:a`.
match_coefficients <- function(names, model_names) {
  sort_interactions <- function(x) {
    vapply(strsplit(x, ":", fixed = TRUE), function(parts) paste(sort(parts), collapse = ":"), "")
  }
  ifelse(names %in% model_names, match(names, model_names),
         match(sort_interactions(names), sort_interactions(model_names)))
}

# Each of `tests` takes L, over the coefficients that the fit has, and gives c(F, den_df, p).
run_f_tests <- function(request, names, tests) {
  if (!length(request$hypotheses)) return(NULL)
  compute_if_requested(request, "f_tests", lapply(request$hypotheses, function(rows) {
    L <- do.call(rbind, lapply(rows, function(row) as.numeric(unlist(row))))
    L <- L[, match_coefficients(names, unlist(request$coefficients)), drop = FALSE]
    results <- lapply(Filter(Negate(is.null), tests), function(test) {
      compute_if_requested(request, "f_tests", setNames(as.numeric(test(L)), c("F", "den_df", "p")))
    })
    c(list(num_df = nrow(L), L = L), results)
  }))
}

# A level of `effects` is sent as its first row in the data. `labels` has each used row's level.
build_random_block <- function(group, cov, effects, labels, rows) {
  terms <- colnames(cov)
  c(list(group = group, terms = I(terms), cov = matrix(cov, nrow(cov))),
    if (!is.null(effects)) {
      list(rows = I(as.integer(rows)[match(rownames(effects), as.character(labels))]),
           effects = as.matrix(effects[terms]))
    })
}

handle_request <- function(request) {
  session <- new.env(parent = globalenv())
  session$d <- as.data.frame(lapply(request$data, parse_column))
  messages <- character()
  record_condition <- function(condition) {
    messages <<- c(messages, trimws(conditionMessage(condition)))
    invokeRestart(if (inherits(condition, "warning")) "muffleWarning" else "muffleMessage")
  }
  response <- withCallingHandlers({
    eval(parse(text = request$code), session)
    build_record(session$fit, request, session)
  }, warning = record_condition, message = record_condition)
  # lmerTest reports non-convergence only in a warning.
  if (any(grepl("^Model failed to converge", messages))) response$converged <- FALSE
  c(response, list(warnings = I(unique(messages))))
}

serve_requests <- function(directory, package) {
  load_error <- tryCatch({
    loadNamespace("jsonlite")
    suppressPackageStartupMessages(source(file.path(directory, paste0(package, ".R"))))
    NULL
  }, error = function(error) paste0(conditionMessage(error), "."))
  input <- file("stdin", "r")
  while (length(line <- readLines(input, 1))) {
    sink(stderr())  # A package's output must not mix with the response.
    response <- tryCatch({
      if (!is.null(load_error)) stop(load_error)
      if (line == "{}") {
        versions <- vapply(packages, function(name) packageDescription(name)$Version, "")
        list(version = paste(c(packages, "R"), c(versions, format(getRversion())), collapse = ", "))
      } else {
        handle_request(jsonlite::parse_json(line))
      }
    }, error = function(error) list(error = conditionMessage(error)))
    sink()
    writeLines(format_json(response), useBytes = TRUE)
    flush(stdout())
  }
}

do.call(serve_requests, as.list(commandArgs(trailingOnly = TRUE)))
