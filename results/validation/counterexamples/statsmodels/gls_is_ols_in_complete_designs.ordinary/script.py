import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['id'] = [c or None for c in file['id']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['site'] = pd.Categorical([c or None for c in file['site']]).set_categories(['a', 'b'])
d['arm'] = pd.Categorical([c or None for c in file['arm']]).set_categories(['control', 'treated'])

model = smf.mixedlm('y ~ 1 + site + arm + site:arm', d, groups='id')
fit = model.fit(reml=True)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -39.49407229, from 16 rows
#   (Intercept): -5.303466, SE 2.580641
#   siteb: -4.692967, SE 3.649578
#   armtreated: -5.625043, SE 3.649578
#   siteb:armtreated: 3.533452, SE 5.161283
#   covariance of (Intercept) in id: 0
#   residual variance: 26.63884
